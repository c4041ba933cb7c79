/* SPDX-License-Identifier: MIT */
/*
 * When the bytes of a call began to wait: for input, when they reached the socket.
 *
 * A connection has no process until it is accepted, so arrivals cannot be filtered by process. Each
 * one on a TCP port that a traced process serves, or on any unix or MPTCP socket, leaves a *stamp*:
 * a time and a range of positions, never any data. The stamps are in a small set-associative cache,
 * because that needs no helper call, no allocation and no hook for a socket's end. A stamp that has
 * been displaced gives an unknown time, not a wrong one.
 *
 * Under TCP and MPTCP a position is a sequence number. On a unix socket it is the distance from the
 * next unread byte, which each read shortens.
 */
#pragma once

#include "bpf/net/table.bpf.h"

#define STAMP_SETS 16384
#define STAMP_WAYS 4
#define STAMP_LEN_MAX 0xffff /* what comes later in a segment has no stamp */
#define NEARBY (1 << 24)     /* positions that are further apart belong to different sockets */
#define SAME_ARRIVAL_NS 50000
#define EPHEMERAL_PORTS_FROM 32768
#define SURE_JIFFIES 10 /* a wait that TCP's coarse clock can measure */

/* The earliest arrival that no read's hook has taken yet, and the latest. */
struct stamps {
	__u32 tag;
	__u32 taken; /* the position after the last read of a traced process */
	__u32 position[2];
	__u16 len[2];
	__u64 time[2];
};

struct stamp_set {
	struct stamps ways[STAMP_WAYS];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, STAMP_SETS);
	__type(key, __u32);
	__type(value, struct stamp_set);
} stamp_sets SEC(".maps");

/* The TCP ports on which a traced process has had a listener or a connection. 0 stands for all. */
bool served_ports[1 << 16];

static __always_inline bool is_served(__u16 port)
{
	return served_ports[0] || served_ports[port];
}

/* A socket that has been reset has the port 0. The test spares other CPUs' caches. */
static __always_inline void note_served(__u16 port)
{
	if (port && !served_ports[port])
		served_ports[port] = true;
}

/* Returns its place in its set, or -1. With @may_add, it displaces the longest idle. */
__verified_once int find_way(struct stamp_set *set, __u32 tag, int may_add)
{
	__u64 oldest = 0;

	if (!set)
		return -1;
	for (int i = 0; i < STAMP_WAYS; i++) {
		if (set->ways[i].tag == tag)
			return i;
	}
	if (!may_add)
		return -1;
	for (int i = 1; i < STAMP_WAYS; i++) {
		if (set->ways[i].time[1] < set->ways[oldest].time[1])
			oldest = i;
	}
	set->ways[oldest] = (struct stamps){ tag };
	return oldest;
}

static __always_inline struct stamps *find_stamps(__u64 key, bool may_add)
{
	__u64 hash = key * GOLDEN;
	__u32 index = (hash >> 48) % STAMP_SETS;
	struct stamp_set *set = bpf_map_lookup_elem(&stamp_sets, &index);
	__u64 way = find_way(set, hash >> 16, may_add);

	return set && is_at_most(&way, STAMP_WAYS - 1) ? &set->ways[way] : NULL;
}

/*
 * Sends a stamp that begins @distance bytes after the stream's next byte of input. It is built in
 * the ring because the callers leave no room on the stack. Without it, a time is only unknown.
 */
__verified_once int send_stamp(const struct stream *stream, __s32 distance, __u32 len, __u64 time)
{
	struct stream_record *record;

	if (!stream || !is_announced(stream) || !is_live())
		return 0;
	record = bpf_ringbuf_reserve(&events, sizeof(*record), 0);
	if (!record)
		return 0;
	begin_record(record, stream, STREAM_ARRIVAL, DIR_IN, time);
	record->offsets[DIR_IN] += distance;
	record->skipped = len;
	record->since = time;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}

struct arrival {
	__u64 key;
	const struct sock *sk;
	__u32 unread_from; /* the position of the next byte to be read */
	__u32 start, end;
	bool follows_last; /* its start is the end of the last arrival, if that is still unread */
	__u64 time;	   /* 0 has the clock read */
};

static __always_inline void send_middle_stamp(const struct arrival *arrival,
					      const struct stamps *stamps)
{
	const struct stream *stream = find_stream(arrival->sk);
	__u32 next = stream && stream->has_seq ? expected_seq(stream, DIR_IN, 0) : stamps->taken;

	send_stamp(stream, stamps->position[1] - next, stamps->len[1], stamps->time[1]);
}

/* Whether a read's hook has yet to take stamp @i, when the input has reached @now. */
static __always_inline bool is_untaken(const struct stamps *stamps, const int i, __u32 now)
{
	return stamps->time[i] && now - stamps->position[i] - 1 < NEARBY &&
	       stamps->taken - (stamps->position[i] + stamps->len[i]) >= NEARBY;
}

/*
 * Of three arrivals that are not yet taken, the one in the middle goes to user space if that knows
 * the socket. It is not enough that an arrival has been read, since more can come during that very
 * read.
 */
__verified_once int stamp(const struct arrival *arrival)
{
	struct stamps *stamps = arrival ? find_stamps(arrival->key, true) : NULL;
	__u64 now;
	__u32 start, last_end, len;
	bool last_is_unread;

	if (!stamps)
		return 0;
	now = arrival->time ?: bpf_ktime_get_ns();
	last_end = stamps->position[1] + stamps->len[1];
	start = arrival->start;
	if (arrival->follows_last && stamps->len[1] < STAMP_LEN_MAX && stamps->time[1] &&
	    last_end - arrival->unread_from <= arrival->end - arrival->unread_from)
		start = last_end;
	len = arrival->end - start;
	if (!len || len > arrival->end - arrival->unread_from)
		return 0;
	last_is_unread = stamps->time[1] &&
			 stamps->position[1] - arrival->unread_from < start - arrival->unread_from;
	if (last_is_unread && start == last_end && now - stamps->time[1] < SAME_ARRIVAL_NS &&
	    stamps->len[1] + len < STAMP_LEN_MAX) {
		stamps->len[1] += len;
		return 0;
	}
	if (is_untaken(stamps, 0, start) && stamps->len[0]) {
		/* Only a traced process moves @taken, which spares the others this lookup. */
		if (last_is_unread || start - stamps->taken < NEARBY)
			send_middle_stamp(arrival, stamps);
	} else {
		stamps->position[0] = stamps->position[1];
		stamps->len[0] = start - stamps->position[1] < stamps->len[1] ?
					 start - stamps->position[1] :
					 stamps->len[1];
		stamps->time[0] = stamps->time[1];
	}
	stamps->position[1] = start;
	stamps->len[1] = len < STAMP_LEN_MAX ? len : STAMP_LEN_MAX;
	stamps->time[1] = now;
	return 0;
}

/* A socket inherits the limit of its listener's queue, so one without was not accepted. */
static __always_inline bool may_be_server(const struct sock *sk)
{
	__u16 port = sk->__sk_common.skc_num;

	return is_served(port) && (sk->sk_max_ack_backlog || port < EPHEMERAL_PORTS_FROM);
}

/* MPTCP counts from 0, so by address alone an earlier socket's stamps would seem its own. */
static __always_inline __u64 mptcp_key(const struct sock *sk)
{
	return (__u64)sk + ((__u64)BPF_CORE_READ((struct mptcp_sock *)sk, token) << 8);
}

static __always_inline bool has_mptcp_counts(void)
{
	return bpf_core_field_exists(struct mptcp_sock, bytes_consumed);
}

/* This and the next take an arrival that names only its socket. */
__verified_once int stamp_mptcp(struct arrival *arrival)
{
	struct mptcp_sock *mptcp;

	if (!arrival || !has_mptcp_counts())
		return 0;
	mptcp = (void *)arrival->sk;
	arrival->key = mptcp_key(arrival->sk);
	arrival->start = arrival->unread_from = BPF_CORE_READ(mptcp, bytes_consumed);
	arrival->end = BPF_CORE_READ(mptcp, bytes_received);
	arrival->follows_last = true;
	return stamp(arrival);
}

/* The key under which a unix socket has the time at which its current send began. */
#define SEND_KEY(sk) ((__u64)(sk) + 1)

/* Each send to a unix socket queues buffers of its own, and this runs in the sender for each. */
__verified_once int stamp_unix(struct arrival *arrival)
{
	const struct sock *sk = arrival ? arrival->sk : NULL;
	__u32 buffers = BPF_CORE_READ(sk, sk_receive_queue.qlen);
	struct stamps *stamps;

	if (!arrival)
		return 0;
	if (is_traced(current_pid())) {
		stamps = find_stamps(SEND_KEY(BPF_CORE_READ((struct unix_sock *)sk, peer)), true);
		if (stamps && !stamps->time[1])
			stamps->time[1] = bpf_ktime_get_ns();
	}
	stamps = find_stamps(arrival->key, true);
	if (!stamps || !buffers)
		return 0;
	if (buffers == 1)
		stamps->time[0] = stamps->time[1] = 0;
	else if (stamps->time[1] && stamps->len[1] < STAMP_LEN_MAX)
		arrival->start = stamps->position[1] + stamps->len[1];
	else
		return 0;
	arrival->end = arrival->start + BPF_CORE_READ(sk, sk_receive_queue.prev, len);
	return (__s32)arrival->start >= 0 ? stamp(arrival) : 0;
}

/* The time of the stamp that covers all @len bytes from @position on, or 0. */
static __always_inline __u64 stamped_time(const struct stamps *stamps, __u32 position, __u32 len)
{
	for (int i = 1; i >= 0; i--) {
		if ((__u64)(__u32)(position - stamps->position[i]) + len <= stamps->len[i])
			return stamps->time[i];
	}
	return 0;
}

/* For a read whose bytes did not all arrive together: sends the stamps that cover any of them. */
__verified_once int send_stamps(const struct stream *stream, const struct stamps *stamps,
				__u32 position, __s32 len)
{
	for (int i = 0; stamps && i < 2; i++) {
		__s32 distance = stamps->position[i] - position;

		if (stamps->time[i] && distance < len && distance + stamps->len[i] > 0)
			send_stamp(stream, distance, stamps->len[i], stamps->time[i]);
	}
	return 0;
}

/*
 * For bytes without a stamp, as from before the run: how many ticks they have waited, or 0. TCP
 * notes the tick of its latest data, which will do if those are the bytes and the wait is long.
 */
__verified_once int tcp_coarse_wait(__u64 sk, __u32 position)
{
	__u32 age =
		jiffies_since(BPF_CORE_READ((struct inet_connection_sock *)sk, icsk_ack.lrcvtime));
	struct tcp_sock *tcp = (void *)sk;

	if (age < SURE_JIFFIES)
		return 0;
	return BPF_CORE_READ(tcp, data_segs_in) == 1 ||
			       (__s32)(position - BPF_CORE_READ(tcp, snd_wl1)) >= 0 ?
		       age :
		       0;
}

/*
 * Sets @since to when the bytes of a read arrived, if they all did together. Each read of a unix
 * socket must pass here once.
 */
__verified_once int take_arrival(const struct stream *stream, const struct call *call, __u64 *since)
{
	__u32 len, position = 0, wait;
	struct stamps *stamps;
	__u64 key;

	if (!stream || !call || !since)
		return 0;
	key = (__u64)call->sk;
	len = call->result;
	if (stream->has_seq) {
		position = expected_seq(stream, DIR_IN, 0);
	} else if (call->protocol == PROTOCOL_MPTCP && has_mptcp_counts()) {
		position = BPF_CORE_READ((struct mptcp_sock *)key, bytes_consumed) - len;
		key = mptcp_key(call->sk);
	} else if (call->family != AF_UNIX) {
		return 0;
	}
	stamps = find_stamps(key, false);
	if (stamps) {
		*since = stamped_time(stamps, position, len);
		if (!READ_ONCE(*since))
			send_stamps(stream, stamps, position, len);
		if (call->family == AF_UNIX) {
			stamps->position[0] -= len;
			stamps->position[1] -= len;
		} else {
			stamps->taken = position + len;
		}
	}
	if (!READ_ONCE(*since) && call->was_accepted && (wait = tcp_coarse_wait(key, position)))
		*since = call->now - wait * jiffy_ns;
	return 0;
}

/*
 * Sets @since to when a send began, since its hook runs only at its end. A send that blocked shows
 * in how much longer TCP has been busy since the last read. Each send to a unix socket must pass
 * here once.
 */
__verified_once int take_send_start(const struct stream *stream, const struct call *call,
				    __u64 *since)
{
	struct tcp_sock *tcp;
	__u32 busy;

	if (!stream || !call || !since)
		return 0;
	if (call->family == AF_UNIX) {
		struct stamps *stamps = find_stamps(SEND_KEY(call->sk), false);

		if (stamps) {
			*since = stamps->time[1];
			stamps->time[1] = 0;
		}
		return 0;
	}
	if (call->flight_began > stream->sent_at)
		*since = call->flight_began;
	if (!stream->has_seq || call->result <= PIECE_BYTES || stream->latest == DIR_OUT)
		return 0;
	tcp = (void *)call->sk;
	busy = call->busy_jiffies - stream->busy_jiffies;
	if (BPF_CORE_READ(tcp, snd_una) != call->seqs[DIR_OUT])
		busy += jiffies_since(BPF_CORE_READ(tcp, chrono_start));
	if (busy > 1)
		*since = call->now - (busy - 1) * jiffy_ns;
	return 0;
}
