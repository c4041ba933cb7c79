// SPDX-License-Identifier: MIT
/*
 * The hooks that see what the traced processes read and write on stream sockets. They run after the
 * operation, when the bytes are in the call's buffers, and describe it to follow.bpf.h.
 */
#include "bpf/net/follow.bpf.h"

#include <bpf/bpf_tracing.h>

#define QUIC_INITIAL_MIN 1200

const volatile bool stamps_clients, stamps_handshakes;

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
