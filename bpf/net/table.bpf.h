/* SPDX-License-Identifier: MIT */
/* The table of known sockets, and the check of our byte counts against TCP's sequence numbers. */
#pragma once

#include "bpf/net/call.bpf.h"
#include "bpf/net/sock.bpf.h"

#define NO_DIRECTION 2

enum stage {
	WATCHED,
	FOLLOWED,
	ENCRYPTED,
	DROPPED
};

struct stream {
	__u64 offsets[2];
	__u64 sent_at;	    /* the time of its latest output */
	__u32 first_seq[2]; /* TCP's numbers for offset 0 */
	__u32 inode;	    /* tells this socket from an earlier one at the same address */
	__u32 busy_jiffies; /* see take_send_start() */
	__u8 stage;
	__u8 latest; /* direction */
	bool has_seq;
	bool is_unsure; /* a STREAM_UNSURE has been sent */
};

/* A program never runs twice at once on a CPU, but one may interrupt another. */
enum workspace_slot {
	WORKSPACE_RECEIVE,
	WORKSPACE_SEND,
	WORKSPACE_SLOTS
};

struct call {
	struct sock *sk;
	__u64 buffer;
	enum buffer_kind buffer_kind;
	enum workspace_slot slot;
	__u32 seqs[2]; /* tcp_seq(), if it is TCP */
	__u64 now;
	__u64 flight_began; /* when TCP began to send what is in flight, if all has been sent */
	__u32 busy_jiffies; /* how long TCP has had data to send, in all its finished spells */
	__u32 inode;
	__u32 flags;
	int result;
	__u16 family, protocol;
	__u8 direction;
	bool was_accepted; /* known for TCP only */
	bool is_unstamped; /* its socket is known to get no stamps of arrival */
	bool has_more_due; /* as in struct stream_record */
	bool is_splice;
};

__u8 services[1 << 16]; /* enum speaks, by sock_service() */

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, STREAMS_MAX);
	__type(key, __u64); /* the address of the struct sock */
	__type(value, struct stream);
} streams SEC(".maps");

static __always_inline struct stream *find_stream(const struct sock *sk)
{
	__u64 key = (__u64)sk;

	return bpf_map_lookup_elem(&streams, &key);
}

/*
 * The sequence number of the next byte for the process to read or write. A FIN takes one too; in
 * doubt the result is one too low, which hides a missed byte but never makes one up.
 */
__verified_once __u32 tcp_position(const struct call *call, __u8 direction)
{
	struct sock *sk = call ? call->sk : NULL;
	__u32 seq = tcp_seq(sk, direction);

	if (!sock_has_shut(sk, direction == DIR_OUT ? SEND_SHUTDOWN : RCV_SHUTDOWN))
		return seq;
	return seq - (direction == DIR_OUT || seq == BPF_CORE_READ((struct tcp_sock *)sk, rcv_nxt));
}

/* Whether the bytes of @call are all that ever passed. */
__verified_once int tcp_is_new(const struct call *call)
{
	struct tcp_sock *tcp;
	__u64 read, written;

	if (!call)
		return false;
	tcp = (void *)call->sk;
	read = BPF_CORE_READ(tcp, bytes_received) -
	       (BPF_CORE_READ(tcp, rcv_nxt) - tcp_position(call, DIR_IN));
	written = BPF_CORE_READ(tcp, bytes_acked) +
		  (tcp_position(call, DIR_OUT) - BPF_CORE_READ(tcp, snd_una));
	/* On the side that connected, the SYN counts as written. */
	return call->direction == DIR_IN ? read == (__u32)call->result && !written :
					   written == call->result + 1ULL && !read;
}

__verified_once int add_stream(const struct call *call)
{
	struct stream stream = { .latest = NO_DIRECTION };
	__u64 key;

	if (!call)
		return 0;
	key = (__u64)call->sk;
	stream.inode = call->inode;
	stream.has_seq = sock_is_plain_tcp(call->sk);
	if (stream.has_seq) {
		__u32 len = call->result, in = call->direction == DIR_IN ? len : 0;

		stream.first_seq[DIR_IN] = tcp_position(call, DIR_IN) - in;
		stream.first_seq[DIR_OUT] = tcp_position(call, DIR_OUT) - (len - in);
	}
	return bpf_map_update_elem(&streams, &key, &stream, BPF_NOEXIST);
}

/* TCP's number for the byte after those that we have counted, and @len more. */
static __always_inline __u32 expected_seq(const struct stream *stream, __u8 direction, __u32 len)
{
	return stream->first_seq[direction] + stream->offsets[direction] + len;
}

/* Whether the bytes of @call, and no others, have passed since the last one that we saw. */
static __always_inline bool is_in_step(const struct stream *stream, const struct call *call)
{
	__u32 len = call->result, in = call->direction == DIR_IN ? len : 0;

	return !stream->has_seq || (call->seqs[DIR_IN] == expected_seq(stream, DIR_IN, in) &&
				    call->seqs[DIR_OUT] == expected_seq(stream, DIR_OUT, len - in));
}

/* How many bytes have passed that no hook saw, leaving aside the last @len. */
__verified_once int unseen(const struct stream *stream, const struct call *call, __u8 direction,
			   __u32 len)
{
	__u32 expected;
	__s32 ahead;

	if (!stream || !call || !stream->has_seq)
		return 0;
	direction &= 1;
	expected = expected_seq(stream, direction, len);
	if (call->seqs[direction] == expected)
		return 0;
	ahead = tcp_position(call, direction) - expected;
	return ahead > 0 ? ahead : 0;
}

static __always_inline void begin_record(struct stream_record *record, const struct stream *stream,
					 enum stream_event event, __u8 direction, __u64 now)
{
	*record = (struct stream_record){
		.head = { .origin.time = now, .consumer = env.consumer, .kind = event },
		.offsets = { stream->offsets[DIR_IN], stream->offsets[DIR_OUT] },
		.id = stream->inode,
		.written = stream->offsets[DIR_OUT],
		.direction = direction,
	};
}

/* Whether user space knows it. */
static __always_inline bool is_announced(const struct stream *stream)
{
	return stream->stage == FOLLOWED || stream->stage == ENCRYPTED;
}
