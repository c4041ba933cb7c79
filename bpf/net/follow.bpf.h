/* SPDX-License-Identifier: MIT */
/*
 * Turns the reads and writes of a socket into records.
 *
 * A socket is WATCHED until its bytes change direction and begin like a known protocol. From there
 * it is FOLLOWED, until it closes or user space advises that it be DROPPED. One that carries TLS is
 * ENCRYPTED: only the sizes and times of its bytes are sent. All framing is left to user space.
 */
#pragma once

#include "bpf/net/copy.bpf.h"
#include "bpf/net/sniff.bpf.h"
#include "bpf/net/stack.bpf.h"
#include "bpf/net/survey.bpf.h"
#include "bpf/net/task.bpf.h"

#define YOUNG_BYTES 4096 /* within which TLS may still begin on a stream that is not WATCHED */

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, WORKSPACE_SLOTS);
	__type(key, __u32);
	__type(value, struct workspace);
} workspaces SEC(".maps");

const volatile bool copies_clear_text, takes_stamps;

struct socket_blind_spots blind_spots;
bool has_spliced;

static __noinline int send_end(const struct stream *stream, enum stream_event event, __u8 direction)
{
	struct stream_record record;

	if (!is_announced(stream) || !is_live())
		return 0;
	begin_record(&record, stream, event, direction, bpf_ktime_get_ns());
	return record_send(&record, sizeof(record));
}

static __always_inline void begin_data(struct stream_record *record, struct stream *stream,
				       const struct call *call)
{
	begin_record(record, stream, STREAM_DATA, call->direction, call->now);
	name_current(&record->head.origin);
	if (samples_stacks && call->direction == DIR_OUT && stream->stage == FOLLOWED)
		record->goroutine = running_task();
	record->has_more_due = call->has_more_due;
	if (!takes_stamps)
		return;
	if (call->direction == DIR_IN && !call->is_unstamped)
		take_arrival(stream, call, &record->since);
	else if (call->direction == DIR_OUT && !call->was_accepted)
		take_send_start(stream, call, &record->since);
}

static __always_inline void count_call(struct stream *stream, const struct call *call)
{
	stream->offsets[call->direction & 1] += call->result;
	stream->latest = call->direction;
	if (call->direction == DIR_IN)
		stream->busy_jiffies = call->busy_jiffies;
	else
		stream->sent_at = call->now;
}

static __always_inline void open_cursor(struct cursor *cursor, const struct call *call)
{
	struct user_msghdr_front message;

	*cursor = (struct cursor){ .left = call->result, .message_left = call->result };
	if (call->buffer_kind == BUFFER_MMSGHDR)
		*cursor = (struct cursor){ .left = call->result, .next_message = call->buffer };
	else if (call->buffer_kind == BUFFER_PLAIN)
		cursor->segment = (struct user_iovec){ call->buffer, call->result };
	else if (call->buffer_kind == BUFFER_IOVEC)
		cursor->next_iovec = call->buffer;
	else if (call->buffer_kind == BUFFER_MSGHDR &&
		 !bpf_probe_read_user(&message, sizeof(message), (void *)call->buffer))
		cursor->next_iovec = message.iov;
}

/* Also keeps the stamps in step for a stream that user space does not know. */
__verified_once int send_data(struct workspace *work, struct stream *stream,
			      const struct call *call)
{
	struct workspace *context = work;

	if (!work || !stream || !call)
		return 0;
	begin_data(&work->record, stream, call);
	if (!is_announced(stream))
		return 0;
	if (stream->stage == ENCRYPTED) {
		work->record.goroutine = GOROUTINE(
			(struct pt_regs___call *)bpf_task_pt_regs(bpf_get_current_task_btf()));
		work->record.skipped = call->result;
		flush(&work->record);
		return 0;
	}
	if (call->direction == DIR_IN)
		work->record.written += unseen(stream, call, DIR_OUT, 0);
	open_cursor(&work->cursor, call);
	work->cursor.skip =
		advised_skip(stream->inode, call->direction, stream->offsets[call->direction & 1]);
	bpf_loop(STEPS_MAX, copy_step, &context, 0);
	work->record.skipped += work->cursor.left;
	flush(&work->record);
	return 0;
}

/* Returns how many of the call's first bytes it could read. */
__verified_once int read_first_bytes(struct cursor *cursor, const struct call *call,
				     struct first_bytes *first)
{
	__u64 len;

	if (!cursor || !call || !first)
		return 0;
	open_cursor(cursor, call);
	/* The first iovec may be an empty one. */
	if (!refill(cursor) || (!cursor->segment.len && !refill(cursor)))
		return 0;
	len = cursor->segment.len < SNIFF_BYTES ? cursor->segment.len : SNIFF_BYTES;
	return bpf_probe_read_user(first->text, len, (void *)cursor->segment.base) ? 0 : len;
}

/* Returns the stage that the stream should be in from this call on. */
__verified_once int sniff(struct cursor *cursor, const struct stream *stream,
			  const struct call *call)
{
	struct first_bytes first = {};
	enum stage stage = WATCHED;
	__u32 len, speaks;

	if (!stream || !call)
		return WATCHED;
	len = read_first_bytes(cursor, call, &first);
	if (stream->stage != WATCHED)
		return begins_tls_hello(first.text, len) ? ENCRYPTED : stream->stage;
	if (!len)
		return WATCHED;
	/* What TLS carries is taken to be HTTP, until a protocol that negotiates TLS is seen. */
	if (begins_tls_record(first.text) || (!stream->has_seq && sock_has_kernel_tls(call->sk))) {
		stage = ENCRYPTED;
		speaks = SPEAKS_HTTP;
	} else {
		speaks = sniff_protocols(&first, len);
		if (speaks || (stream->latest == NO_DIRECTION && call->direction == DIR_OUT &&
			       was_found_unanswered(call->sk, call->inode)))
			stage = FOLLOWED;
	}
	/* The first bytes that we see may be from the middle of a message. */
	if (call->direction == DIR_IN && (speaks || stream->latest != NO_DIRECTION))
		services[sock_service(call->sk)] |= speaks ?: SPEAKS_OTHER;
	return stage == FOLLOWED && !copies_clear_text ? WATCHED : stage;
}

/* Completes and sends the record that has been begun. */
__verified_once int send_with_peer(struct workspace *work, const struct call *call)
{
	if (!work || !call)
		return false;
	name_current(&work->record.head.origin);
	work->record.copied = sizeof(struct peer_address);
	read_peer((__u64)call->sk, (void *)work->data);
	return record_send(&work->record, sizeof(work->record) + sizeof(struct peer_address));
}

__verified_once int announce(struct workspace *work, const struct stream *stream,
			     const struct call *call, enum stage stage)
{
	if (!work || !stream || !call)
		return false;
	begin_record(&work->record, stream,
		     stage == ENCRYPTED ? STREAM_OPEN_ENCRYPTED : STREAM_OPEN, call->direction,
		     call->now);
	if (stream->stage != WATCHED || (stream->has_seq && tcp_is_new(call)))
		work->record.join = JOIN_AT_START;
	else if (stream->latest != NO_DIRECTION)
		work->record.join = JOIN_AT_TURN;
	else if (!stream->has_seq)
		work->record.join = JOIN_FIRST_SEEN;
	return send_with_peer(work, call);
}

static __always_inline bool is_tcp_client(const struct call *call)
{
	return call->protocol == PROTOCOL_TCP && !call->was_accepted;
}

/* For --why, a write and the read that follows it are a call, whatever their protocol. */
__verified_once int send_turn(struct workspace *work, const struct stream *stream,
			      const struct call *call)
{
	if (!work || !stream || !call || !is_tcp_client(call) || stream->latest == call->direction)
		return 0;
	begin_record(&work->record, stream, STREAM_TURN, call->direction, call->now);
	return send_with_peer(work, call);
}

static __always_inline void close_stream(struct stream *stream, const struct sock *sk)
{
	__u64 key = (__u64)sk;

	send_end(stream, STREAM_CLOSE, DIR_IN);
	bpf_map_delete_elem(&streams, &key);
}

static __always_inline bool is_worth_sniffing(const struct stream *stream, const struct call *call)
{
	if (stream->stage == WATCHED)
		return stream->latest != call->direction;
	return stream->stage != ENCRYPTED &&
	       stream->offsets[DIR_IN] + stream->offsets[DIR_OUT] < YOUNG_BYTES;
}

/* Whether the call's bytes are surely the first of a connection, or of a response. */
static __always_inline bool begins_message(const struct stream *stream, const struct call *call)
{
	if (stream->stage == FOLLOWED)
		return call->was_accepted && stream->latest == DIR_IN && !stream->offsets[DIR_OUT];
	return stream->stage == WATCHED && stream->latest == NO_DIRECTION && stream->has_seq &&
	       call->direction == DIR_OUT && tcp_is_new(call);
}

static __always_inline void on_bytes(struct stream *stream, const struct call *call)
{
	__u32 slot = call->slot;
	struct workspace *work = bpf_map_lookup_elem(&workspaces, &slot);
	__u8 direction = call->direction & 1;

	if (!work)
		return;
	if (call->buffer_kind == BUFFER_UNKNOWN)
		blind_spots.unknown_call = true;
	if (call->is_splice)
		has_spliced = true;
	if (call->is_splice && begins_message(stream, call))
		blind_spots.spliced_head = true;
	if (is_worth_sniffing(stream, call)) {
		enum stage stage = sniff(&work->cursor, stream, call);

		if (stage != stream->stage && announce(work, stream, call, stage))
			stream->stage = stage;
	}
	stream->offsets[direction] += unseen(stream, call, direction, call->result);
	if (is_announced(stream) || call->family == AF_UNIX)
		send_data(work, stream, call);
	else if (samples_stacks)
		send_turn(work, stream, call);
	count_call(stream, call);
}

static __always_inline void on_no_bytes(struct stream *stream, const struct call *call)
{
	if (call->result == -ECONNRESET || call->result == -EPIPE || call->result == -ETIMEDOUT) {
		send_end(stream, STREAM_ERROR, call->direction);
	} else if (call->result == 0 && call->direction == DIR_IN &&
		   sock_has_shut(call->sk, RCV_SHUTDOWN)) {
		stream->offsets[DIR_IN] += unseen(stream, call, DIR_IN, 0);
		send_end(stream, STREAM_EOF, DIR_IN);
	}
}

__verified_once int on_call(struct call *call)
{
	struct stream *stream;

	/* The kernel's own sockets, as under a write() to NFS, have no inode. */
	if (!call || !call->inode)
		return 0;
	stream = find_stream(call->sk);
	/* No hook tells when a unix socket closes; we learn it when its memory is used again. */
	if (stream && stream->inode != call->inode) {
		close_stream(stream, call->sk);
		stream = NULL;
	}
	if (!stream && call->result > 0) {
		add_stream(call);
		stream = find_stream(call->sk);
	}
	if (!stream)
		return 0;
	if (stream->stage == FOLLOWED && is_advised_to_drop(call->inode))
		stream->stage = DROPPED;
	if (stream->stage == DROPPED && !is_worth_sniffing(stream, call) &&
	    !(samples_stacks && is_tcp_client(call)))
		return 0;
	if (call->flags & MSG_TRUNC && call->buffer_kind != BUFFER_UNKNOWN)
		call->buffer_kind = BUFFER_NONE;
	if (call->result > 0)
		on_bytes(stream, call);
	else
		on_no_bytes(stream, call);
	return 0;
}

/* For a socket in TCP_CLOSE. One number may be our FIN's. */
static __always_inline void tell_if_refused(const struct stream *stream, const struct sock *sk)
{
	const struct tcp_sock *tcp = (void *)sk;
	__u32 output_end = expected_seq(stream, DIR_OUT, 0), acked = BPF_CORE_READ(tcp, snd_una);

	if ((__s32)(output_end - acked) > 0 || BPF_CORE_READ(tcp, write_seq) - acked > 1)
		send_end(stream, STREAM_REFUSED, DIR_OUT);
}

/*
 * A client that has given up looks like one that has only shut its side and still listens, and a
 * send to either succeeds. The first resets the connection in return, maybe before the send is
 * over.
 */
__verified_once int check_peer(const __u64 *key, __u8 tcp_state)
{
	const struct sock *sk = key ? (struct sock *)*key : NULL;
	struct stream *stream = find_stream(sk);

	if (!stream || !stream->has_seq)
		return 0;
	if (tcp_state == TCP_CLOSE) {
		tell_if_refused(stream, sk);
	} else if (tcp_state == TCP_CLOSE_WAIT) {
		stream->is_unsure = true;
		send_end(stream, STREAM_UNSURE, DIR_OUT);
	}
	return 0;
}

/* Only for a tracepoint's own argument. */
static __always_inline __u32 sock_inode(const struct sock *sk)
{
	return sk->sk_socket->file->f_inode->i_ino;
}

/* Whether on_call() would do no more than to copy all of the call's bytes into one record. */
static __always_inline bool fits_fast_path(const struct stream *stream, const struct call *call)
{
	/*
	 * Under TCP, the sequence numbers already show a reused address; the inode would cost a
	 * cache miss.
	 */
	return (stream->has_seq || stream->inode == sock_inode(call->sk)) &&
	       stream->stage == FOLLOWED && !(call->flags & MSG_TRUNC) &&
	       !is_advised_to_drop(stream->inode) &&
	       !has_advice_to_skip(stream->inode, call->direction) && is_in_step(stream, call);
}

/* The fast path. If it returns false, it has changed nothing, and on_call() takes over. */
static __always_inline bool send_fast(const struct call *call)
{
	struct stream *stream = find_stream(call->sk);
	__u32 slot = call->slot;
	__u64 len = call->result;
	struct workspace *work;

	if (!stream || !fits_fast_path(stream, call))
		return false;
	work = bpf_map_lookup_elem(&workspaces, &slot);
	if (!work || !len || !is_at_most(&len, PIECE_BYTES) ||
	    !copy_at_once(work->data, call->buffer_kind, call->buffer, len) ||
	    begins_tls_record((__u8 *)work->data))
		return false;
	begin_data(&work->record, stream, call);
	work->record.copied = len;
	if (call->direction == DIR_OUT)
		work->record.written += len;
	record_send(&work->record, sizeof(work->record) + len);
	count_call(stream, call);
	return true;
}
