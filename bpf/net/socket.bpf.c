// SPDX-License-Identifier: MIT
/*
 * Copies what the traced processes read and write on stream sockets.
 *
 * A socket is WATCHED until its bytes change direction and begin like a known protocol. From there
 * it is FOLLOWED, until it closes or user space advises that it be DROPPED. All framing is left to
 * user space. The hooks run after the operation, when the bytes are in the call's buffers.
 */
#include "bpf/net/copy.bpf.h"
#include "bpf/net/sniff.bpf.h"
#include "bpf/net/table.bpf.h"

#include <bpf/bpf_tracing.h>

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, WORKSPACE_SLOTS);
	__type(key, __u32);
	__type(value, struct workspace);
} workspaces SEC(".maps");

/* The TLS producer's program for the same tracepoint: a tail call costs less than a second link. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} after_receive SEC(".maps"), after_send SEC(".maps");

struct socket_blind_spots blind_spots;

static __always_inline void begin_record(struct stream_record *record, const struct stream *stream,
					 enum stream_event event, __u8 direction)
{
	*record = (struct stream_record){
		.offsets = { stream->offsets[DIR_IN], stream->offsets[DIR_OUT] },
		.id = stream->inode,
		.written = stream->offsets[DIR_OUT],
		.direction = direction,
	};
	record->head.origin.time = bpf_ktime_get_ns();
	record->head.consumer = env.consumer;
	record->head.kind = event;
}

static __noinline int send_end(const struct stream *stream, enum stream_event event, __u8 direction)
{
	struct stream_record record;

	if ((stream->stage == WATCHED && event != STREAM_ENCRYPTED) || !is_live())
		return 0;
	begin_record(&record, stream, event, direction);
	if (event == STREAM_ENCRYPTED)
		record.head.origin.pid = current_pid();
	return record_send(&record, sizeof(record));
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

__verified_once int send_data(struct workspace *work, const struct stream *stream,
			      const struct call *call)
{
	struct workspace *context = work;

	if (!work || !stream || !call)
		return 0;
	begin_record(&work->record, stream, STREAM_DATA, call->direction);
	name_current(&work->record.head.origin);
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

__verified_once int sniff(struct cursor *cursor, struct stream *stream, const struct call *call)
{
	__u8 text[SNIFF_BYTES] = {};
	__u64 len;

	if (!cursor || !stream || !call)
		return false;
	open_cursor(cursor, call);
	if (!refill(cursor))
		return false;
	/* The first iovec may be an empty one. */
	if (!cursor->segment.len && !refill(cursor))
		return false;
	len = cursor->segment.len < SNIFF_BYTES ? cursor->segment.len : SNIFF_BYTES;
	if (bpf_probe_read_user(text, len, (void *)cursor->segment.base))
		return false;
	if (begins_tls_record(text) && !stream->is_tls)
		stream->is_tls = send_end(stream, STREAM_ENCRYPTED, call->direction);
	return begins_known_protocol(text, len);
}

__verified_once int announce(struct workspace *work, const struct stream *stream,
			     const struct call *call)
{
	if (!work || !stream || !call)
		return false;
	begin_record(&work->record, stream, STREAM_OPEN, call->direction);
	if (stream->has_seq && tcp_is_new(call->sk, call->direction, call->result))
		work->record.join = JOIN_AT_START;
	else if (stream->latest != NO_DIRECTION)
		work->record.join = JOIN_AT_TURN;
	work->record.copied = sizeof(struct peer_address);
	read_peer(call->sk, (void *)work->data);
	return record_send(&work->record, sizeof(work->record) + sizeof(struct peer_address));
}

static __always_inline void close_stream(struct stream *stream, const struct sock *sk)
{
	__u64 key = (__u64)sk;

	send_end(stream, STREAM_CLOSE, DIR_IN);
	bpf_map_delete_elem(&streams, &key);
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
	if (stream->stage == WATCHED && stream->latest != direction &&
	    sniff(&work->cursor, stream, call) && announce(work, stream, call))
		stream->stage = FOLLOWED;
	if (stream->stage == FOLLOWED) {
		stream->offsets[direction] += unseen(stream, call, direction, call->result);
		send_data(work, stream, call);
	}
	stream->offsets[direction] += call->result;
	stream->latest = direction;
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
	if (is_advised_to_drop(call->inode))
		stream->stage = DROPPED;
	if (stream->stage == DROPPED)
		return 0;
	if (call->flags & MSG_TRUNC && call->buffer_kind != BUFFER_UNKNOWN)
		call->buffer_kind = BUFFER_NONE;
	if (call->result > 0)
		on_bytes(stream, call);
	else
		on_no_bytes(stream, call);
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
	    !copy_at_once(work->data, call->buffer_kind, call->buffer, len))
		return false;
	begin_record(&work->record, stream, STREAM_DATA, call->direction);
	name_current(&work->record.head.origin);
	work->record.copied = len;
	if (call->direction == DIR_OUT)
		work->record.written += len;
	record_send(&work->record, sizeof(work->record) + len);
	stream->offsets[call->direction] += len;
	return true;
}

static __always_inline bool is_of_interest(const struct call *call, __u16 family, __u16 type)
{
	return type == SOCK_STREAM &&
	       (family == AF_INET || family == AF_INET6 || family == AF_UNIX) &&
	       !(call->flags & (MSG_OOB | MSG_PEEK | MSG_ERRQUEUE));
}

static __always_inline int on_socket_io(struct sock *sk, __u8 direction, int result, int flags)
{
	struct call call = { .sk = sk, .direction = direction, .result = result, .flags = flags };
	struct pt_regs___call *regs;
	struct tcp_sock *tcp;

	if (result == -EAGAIN)
		return 0;
	if (!is_traced(current_pid()))
		return 0;
	if (!is_of_interest(&call, sk->__sk_common.skc_family, sk->sk_type))
		return 0;
	tcp = bpf_skc_to_tcp_sock(sk);
	if (tcp) {
		call.seqs[DIR_IN] = tcp->copied_seq;
		call.seqs[DIR_OUT] = tcp->write_seq;
	}
	regs = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	if (call_is_running(regs))
		call.buffer_kind = shape_of_call(call_number(regs)).buffer;
	/* Each message of a batch comes here with the same registers, so we cannot tell which. */
	if (call.buffer_kind == BUFFER_MMSGHDR) {
		call.buffer_kind = BUFFER_NONE;
		blind_spots.batch_call = true;
	}
	call.buffer = call_arg(regs, 1);
	call.slot = direction == DIR_IN ? WORKSPACE_RECEIVE : WORKSPACE_SEND;
	if (send_fast(&call))
		return 0;
	call.inode = sock_inode(sk);
	return on_call(&call);
}

SEC("tp_btf/sock_recv_length")
int BPF_PROG(on_receive, struct sock *sk, int result, int flags)
{
	on_socket_io(sk, DIR_IN, result, flags);
	bpf_tail_call(ctx, &after_receive, 0);
	return 0;
}

SEC("tp_btf/sock_send_length")
int BPF_PROG(on_send, struct sock *sk, int result)
{
	on_socket_io(sk, DIR_OUT, result, 0);
	bpf_tail_call(ctx, &after_send, 0);
	return 0;
}

static long add_message_len(__u32 index, struct call *call)
{
	struct user_mmsghdr *batch = (void *)call->buffer;
	__u32 len;

	bpf_probe_read_user(&len, sizeof(len), &batch[index].len);
	call->result += len;
	return 0;
}

/* The result of sendmmsg() and recvmmsg() is a number of messages. */
static __always_inline void count_batch_in_bytes(struct call *call)
{
	__u32 messages = call->result;

	call->result = 0;
	bpf_loop(messages, add_message_len, call, 0);
}

/* Stands in for the two socket tracepoints before Linux 6.3, at a cost to every system call on the
 * machine. */
SEC("tp_btf/sys_exit")
int BPF_PROG(on_call_exit, struct pt_regs___call *regs, long result)
{
	struct call_shape shape = shape_of_call(call_number(regs));
	struct call call = { .direction = shape.direction, .result = result };
	struct sock *sk;

	if (call_number(regs) == __NR_io_uring_enter && is_traced(current_pid()))
		blind_spots.io_uring = true;
	if (shape.buffer == BUFFER_UNKNOWN || result == -EAGAIN || !is_traced(current_pid()))
		return 0;
	sk = sock_of_fd(call_arg(regs, shape.fd_arg));
	if (!sk)
		return 0;
	call.sk = sk;
	call.seqs[DIR_IN] = tcp_seq(sk, DIR_IN);
	call.seqs[DIR_OUT] = tcp_seq(sk, DIR_OUT);
	call.inode = BPF_CORE_READ(sk, sk_socket, file, f_inode, i_ino);
	call.flags = shape.flags_arg ? call_arg(regs, shape.flags_arg) : 0;
	call.buffer_kind = shape.buffer;
	call.buffer = call_arg(regs, 1);
	if (!is_of_interest(&call, BPF_CORE_READ(sk, __sk_common.skc_family),
			    BPF_CORE_READ(sk, sk_type)))
		return 0;
	if (shape.buffer == BUFFER_MMSGHDR && result > 0)
		count_batch_in_bytes(&call);
	return on_call(&call);
}

/* These two run in any context, so they go by the socket and not by the process. */
SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_tcp_state, const struct sock *sk, int old_state, int new_state)
{
	struct stream *stream;

	if (new_state != TCP_FIN_WAIT1 && new_state != TCP_LAST_ACK)
		return 0;
	stream = find_stream(sk);
	if (stream)
		send_end(stream, STREAM_EOF, DIR_OUT);
	return 0;
}

/* Not at the state TCP_CLOSE, after which a process can still read what had arrived. */
SEC("tp_btf/tcp_destroy_sock")
int BPF_PROG(on_tcp_destroy, struct sock *sk)
{
	struct stream *stream = find_stream(sk);
	struct call call = { .sk = sk };

	if (!stream)
		return 0;
	call.seqs[DIR_IN] = tcp_seq(sk, DIR_IN);
	stream->offsets[DIR_IN] += unseen(stream, &call, DIR_IN, 0);
	close_stream(stream, sk);
	return 0;
}
