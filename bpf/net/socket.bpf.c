// SPDX-License-Identifier: MIT
/*
 * Copies what the traced processes read and write on stream sockets.
 *
 * A socket is WATCHED until its bytes change direction and begin like a known protocol. From there
 * it is FOLLOWED, until it closes or user space advises that it be DROPPED. One that carries TLS is
 * ENCRYPTED: only the sizes and times of its bytes are sent. All framing is left to user space. The
 * hooks run after the operation, when the bytes are in the call's buffers.
 */
#include "bpf/net/copy.bpf.h"
#include "bpf/net/sniff.bpf.h"
#include "bpf/net/stack.bpf.h"
#include "bpf/net/survey.bpf.h"
#include "bpf/net/task.bpf.h"

#include <bpf/bpf_tracing.h>

#define YOUNG_BYTES 4096 /* within which TLS may still begin on a stream that is not WATCHED */
#define QUIC_INITIAL_MIN 1200

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, WORKSPACE_SLOTS);
	__type(key, __u32);
	__type(value, struct workspace);
} workspaces SEC(".maps");

const volatile bool copies_clear_text, takes_stamps, stamps_clients, stamps_handshakes;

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

/* HTTP/3 cannot be read, but the user is told of it. */
__verified_once int look_for_quic(const struct call *call)
{
	struct first_bytes first = {};
	struct cursor cursor;

	if (call && call->result >= QUIC_INITIAL_MIN && call->family != AF_UNIX &&
	    !blind_spots.quic && read_first_bytes(&cursor, call, &first) &&
	    begins_quic_packet(first.text))
		blind_spots.quic = true;
	return 0;
}

/* Fills in what the socket says. Returns whether the call moved the bytes of a stream. */
static __always_inline bool describe_socket(struct call *call, struct sock *sk,
					    const bool is_trusted)
{
	__u16 type = FIELD(is_trusted, sk, sk_type);
	struct tcp_sock *tcp;
	__u16 port;

	call->sk = sk;
	call->family = FIELD(is_trusted, sk, __sk_common.skc_family);
	call->protocol = FIELD(is_trusted, sk, sk_protocol);
	if (type == SOCK_DGRAM)
		look_for_quic(call);
	if (type != SOCK_STREAM || call->flags & (MSG_OOB | MSG_PEEK | MSG_ERRQUEUE))
		return false;
	count_expense(EXPENSE_SOCKET_OPERATION);
	call->now = bpf_ktime_get_ns();
	tcp = is_trusted ? bpf_skc_to_tcp_sock(sk) : (void *)sk;
	if (!tcp || call->protocol != PROTOCOL_TCP)
		return true;
	call->seqs[DIR_IN] = FIELD(is_trusted, tcp, copied_seq);
	call->seqs[DIR_OUT] = FIELD(is_trusted, tcp, write_seq);
	call->was_accepted = FIELD(is_trusted, sk, sk_max_ack_backlog);
	port = FIELD(is_trusted, sk, __sk_common.skc_num);
	if (call->was_accepted) {
		__u8 tcp_state = FIELD(is_trusted, sk, __sk_common.skc_state);

		/* For a socket that another process has handed over since the last survey. */
		note_served(port);
		if (tcp_state != TCP_ESTABLISHED && call->direction == DIR_OUT && call->result > 0)
			check_peer(&(__u64){ (__u64)sk }, tcp_state);
		return true;
	}
	call->is_unstamped = !stamps_clients && port >= EPHEMERAL_PORTS_FROM;
	/* One unread number may be a FIN's. */
	call->has_more_due = call->direction == DIR_IN &&
			     (FIELD(is_trusted, tcp, rcv_nxt) - call->seqs[DIR_IN] > 1 ||
			      FIELD(is_trusted, tcp, snd_una) != call->seqs[DIR_OUT]);
	/* Only a client's requests begin with a send. */
	call->busy_jiffies = FIELD(is_trusted, tcp, chrono_stat[0]) +
			     FIELD(is_trusted, tcp, chrono_stat[1]) +
			     FIELD(is_trusted, tcp, chrono_stat[2]);
	if (FIELD(is_trusted, tcp, snd_nxt) == call->seqs[DIR_OUT])
		call->flight_began = FIELD(is_trusted, tcp, first_tx_mstamp) * 1000;
	return true;
}

/* Returns an enum write_kind. */
__verified_once int kind_of_write(const struct call *call)
{
	struct first_bytes first = {};
	const struct stream *stream;
	enum write_kind kind, unread;
	struct cursor cursor;
	__u32 len;

	if (!call || call->direction != DIR_OUT || call->result <= 0)
		return WRITE_UNREAD;
	kind = sock_is_accepted(call->sk) ? WRITE_ANSWERS : WRITE_ASKS;
	unread = is_tcp_client(call) ? WRITE_ASKS_UNREAD : WRITE_UNREAD;
	stream = find_stream(call->sk);
	if (stream && stream->inode == call->inode && stream->stage == ENCRYPTED)
		return WRITE_UNREAD;
	if (stream && stream->inode == call->inode && stream->stage != WATCHED)
		return stream->stage == FOLLOWED && !is_advised_to_drop(call->inode) ? kind :
										       unread;
	len = read_first_bytes(&cursor, call, &first);
	return len && sniff_protocols(&first, len) ? kind : unread;
}

static __always_inline int on_socket_io(struct sock *sk, __u8 direction, int result, int flags,
					const bool with_stack)
{
	struct pt_regs___call *regs;
	struct call call;

	if (result == -EAGAIN || !is_traced(current_pid()))
		return 0;
	call = (struct call){ .direction = direction, .result = result, .flags = flags };
	regs = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	if (call_is_running(regs)) {
		call.buffer_kind = shape_of_call(call_number(regs)).buffer;
		call.is_splice = call_number(regs) == __NR_splice;
	}
	call.buffer = call_arg(regs, 1);
	if (!describe_socket(&call, sk, true))
		return 0;
	/* Each message of a batch comes here with the same registers, so we cannot tell which. */
	if (call.buffer_kind == BUFFER_MMSGHDR) {
		call.buffer_kind = BUFFER_NONE;
		blind_spots.batch_call = true;
	}
	call.slot = direction == DIR_IN ? WORKSPACE_RECEIVE : WORKSPACE_SEND;
	if (with_stack && may_want_stack(call.now)) {
		call.inode = sock_inode(sk);
		send_stack_of_write(kind_of_write(&call), call.now);
		call.sk = sk; /* the verifier forgets its type in a global function */
	}
	if (send_fast(&call))
		return 0;
	call.inode = sock_inode(sk);
	return on_call(&call);
}

SEC("tp_btf/sock_recv_length")
int BPF_PROG(on_receive, struct sock *sk, int result, int flags)
{
	on_socket_io(sk, DIR_IN, result, flags, false);
	return 0;
}

SEC("tp_btf/sock_send_length")
int BPF_PROG(on_send, struct sock *sk, int result)
{
	on_socket_io(sk, DIR_OUT, result, 0, false);
	return 0;
}

/* Programs of their own, so that other runs need not verify the code that takes a stack. */
SEC("tp_btf/sock_send_length")
int BPF_PROG(on_send_with_stack, struct sock *sk, int result)
{
	on_socket_io(sk, DIR_OUT, result, 0, true);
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

/* Stands in for the socket tracepoints before Linux 6.3, at a cost to every system call. */
static __always_inline int on_any_call(struct pt_regs___call *regs, long result,
				       const bool with_stack)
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
	call.inode = BPF_CORE_READ(sk, sk_socket, file, f_inode, i_ino);
	call.flags = shape.flags_arg ? call_arg(regs, shape.flags_arg) : 0;
	call.buffer_kind = shape.buffer;
	call.buffer = call_arg(regs, 1);
	call.is_splice = call_number(regs) == __NR_splice;
	if (!describe_socket(&call, sk, false))
		return 0;
	if (shape.buffer == BUFFER_MMSGHDR && result > 0)
		count_batch_in_bytes(&call);
	if (with_stack && may_want_stack(call.now))
		send_stack_of_write(kind_of_write(&call), call.now);
	return on_call(&call);
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_call_exit, struct pt_regs___call *regs, long result)
{
	return on_any_call(regs, result, false);
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_call_exit_with_stack, struct pt_regs___call *regs, long result)
{
	return on_any_call(regs, result, true);
}

/* Bytes spliced out of a socket pass no other hook. Attached only for programs that splice. */
SEC("tp_btf/tcp_rcv_space_adjust")
int BPF_PROG(on_tcp_read, struct sock *sk)
{
	struct pt_regs___call *regs = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	struct call call = { .sk = sk };
	struct stream_record record;
	struct stream *stream;

	if (call_number(regs) != __NR_splice || !is_traced(current_pid()))
		return 0;
	stream = find_stream(sk);
	if (!stream || !is_announced(stream))
		return 0;
	call.seqs[DIR_IN] = tcp_seq(sk, DIR_IN);
	begin_record(&record, stream, STREAM_DATA, DIR_IN, bpf_ktime_get_ns());
	name_current(&record.head.origin);
	record.skipped = unseen(stream, &call, DIR_IN, 0);
	stream->offsets[DIR_IN] += record.skipped;
	if (record.skipped)
		record_send(&record, sizeof(record));
	return 0;
}

/* A client's socket is in the table only if a traced process has used it. */
static __always_inline bool wants_stamps(const struct sock *sk)
{
	return may_be_server(sk) || (stamps_clients && find_stream(sk));
}

/* The rest run in any context, so they go by the socket and not by the process. */
SEC("tp_btf/sk_data_ready")
int BPF_PROG(on_arrival, struct sock *sk)
{
	struct tcp_sock *tcp;

	if (sk->sk_type != SOCK_STREAM || sk->__sk_common.skc_state == TCP_LISTEN)
		return 0;
	if (sk->__sk_common.skc_family == AF_UNIX)
		stamp_unix(&(struct arrival){ (__u64)sk, sk });
	else if (sk->sk_protocol == PROTOCOL_MPTCP)
		stamp_mptcp(&(struct arrival){ (__u64)sk, sk });
	else if (wants_stamps(sk) && (tcp = bpf_skc_to_tcp_sock(sk)))
		stamp(&(struct arrival){ (__u64)sk, sk, tcp->copied_seq, tcp->snd_wl1, tcp->rcv_nxt,
					 true, tcp->tcp_mstamp * 1000 });
	return 0;
}

/* Stands in for that before Linux 6.3, for TCP only. It runs before the segment is queued. */
SEC("tp_btf/tcp_probe")
int BPF_PROG(on_segment, struct sock *sk, struct sk_buff *segment)
{
	struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sk);
	__u32 seqs[2]; /* the first fields of struct tcp_skb_cb */

	if (tcp && wants_stamps(sk) && !bpf_core_read(seqs, sizeof(seqs), &segment->cb) &&
	    seqs[0] == tcp->rcv_nxt && seqs[1] != seqs[0])
		stamp(&(struct arrival){ (__u64)sk, sk, tcp->copied_seq, seqs[0], seqs[1] });
	return 0;
}

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_tcp_state, const struct sock *sk, int old_state, int new_state)
{
	struct stream *stream;

	/* Its port is still 0 if it has not been bound. */
	if (new_state == TCP_LISTEN && is_chosen(current_pid()))
		served_ports[sk->__sk_common.skc_num] = true;
	/* tcp_probe misses data that completes the handshake. Later data replaces this stamp. */
	if (stamps_handshakes && old_state == TCP_SYN_RECV && new_state == TCP_ESTABLISHED) {
		__u32 start = BPF_CORE_READ((struct tcp_sock *)sk, rcv_nxt);

		stamp(&(struct arrival){ (__u64)sk, sk, start, start, start + STAMP_LEN_MAX });
	}
	if (new_state != TCP_FIN_WAIT1 && new_state != TCP_LAST_ACK &&
	    !(new_state == TCP_CLOSE && (old_state == TCP_CLOSE_WAIT || old_state == TCP_LAST_ACK)))
		return 0;
	stream = find_stream(sk);
	if (!stream)
		return 0;
	if (new_state == TCP_CLOSE) {
		if (stream->is_unsure)
			tell_if_refused(stream, sk);
		return 0;
	}
	send_end(stream, STREAM_EOF, DIR_OUT);
	/* The peer has not finished, so this is close(): the process has stopped waiting for it. */
	if (new_state == TCP_FIN_WAIT1 && sock_has_shut((struct sock *)sk, RCV_SHUTDOWN))
		send_end(stream, STREAM_ERROR, DIR_IN);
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
