// SPDX-License-Identifier: MIT
/*
 * Copies the clear text that the traced processes exchange with OpenSSL and Go's crypto/tls.
 * An entry notes the buffer, and the return sends as much of it as the call says has passed.
 */
#include "bpf/net/advice.bpf.h"
#include "bpf/net/call.bpf.h"
#include "bpf/net/sock.bpf.h"
#include "bpf/net/tls.h"
#include "bpf/include/site.bpf.h"

#include <bpf/bpf_tracing.h>

#define SSL_ERROR_ZERO_RETURN 6

/* Something in a process: a session, a thread or goroutine, or with @depth one of its calls. */
struct key {
	__u64 what;
	__u32 pid;
	__u32 depth;
};

struct session {
	__u64 offsets[2];
	__u32 id;
	__u32 writes;
	bool has_peer;
};

struct call {
	struct session before;
	__u64 session;
	__u64 buffer;
	__u64 count_at;
	__u64 stack_top; /* if the buffer is on a goroutine's stack, which may move */
	__u64 entered;
	__u8 direction;
	__u8 style;
};

/* What a thread or goroutine is in the middle of, where a later hook has to know. */
struct errand {
	__u64 session;
	__u8 direction;
	bool wants_verdict; /* or else the socket */
};

struct go_stack {
	__u64 bottom, top;
};

struct copy {
	struct tls_record *record;
	__u64 from, left, skip;
};

#define TABLE(name, value_type)                        \
	struct {                                       \
		__uint(type, BPF_MAP_TYPE_LRU_HASH);   \
		__uint(max_entries, TLS_SESSIONS_MAX); \
		__type(key, struct key);               \
		__type(value, value_type);             \
	} name SEC(".maps")

TABLE(sessions, struct session);
TABLE(calls, struct call);
TABLE(errands, struct errand);

__u32 last_id;

static __always_inline struct key key_of(__u64 what)
{
	return (struct key){ .what = what, .pid = current_pid() };
}

static __always_inline __u64 argument(__u8 style, int index)
{
	const __u8 c[] = C_ARGUMENT_REGISTERS, go[] = GO_ARGUMENT_REGISTERS;

	return register_read(style == TLS_GO ? go[index] : c[index]);
}

static __always_inline struct key runner_key(__u8 style)
{
	return key_of(style == TLS_GO ? register_read(REGISTER_GOROUTINE) : host_tid());
}

/* A call's distance from the top of the stack stays the same when Go moves the stack. */
static __always_inline struct key call_key(__u8 style, struct go_stack *stack)
{
	struct key key = runner_key(style);

	*stack = (struct go_stack){};
	if (style == TLS_GO)
		user_read(stack, sizeof(*stack), key.what);
	key.depth = stack->top - register_read(REGISTER_SP);
	return key;
}

static __always_inline void begin_record(struct tls_record *record, const struct session *session,
					 enum tls_event event, __u8 direction)
{
	*record = (struct tls_record){
		.offsets = { session->offsets[SOCKET_IN], session->offsets[SOCKET_OUT] },
		.id = session->id,
		.writes = session->writes,
		.direction = direction,
		.is_last = true,
	};
	record_init(&record->head, event, 0, bpf_ktime_get_ns());
}

__verified_once int send_event(const struct session *session, enum tls_event event, __u8 direction)
{
	struct tls_record record;

	if (!session)
		return 0;
	begin_record(&record, session, event, direction);
	return record_send(&record, sizeof(record));
}

static __always_inline struct session *find_session(__u64 address)
{
	struct key key = key_of(address);

	return bpf_map_lookup_elem(&sessions, &key);
}

static __always_inline struct session *add_session(__u64 address, enum tls_event event)
{
	struct session session = { .id = __sync_fetch_and_add(&last_id, 1) + 1 };
	struct key key = key_of(address);

	if (!bpf_map_update_elem(&sessions, &key, &session, BPF_NOEXIST))
		send_event(&session, event, SOCKET_IN);
	return bpf_map_lookup_elem(&sessions, &key);
}

static __always_inline void on_close(__u64 address)
{
	struct key key = key_of(address);

	send_event(bpf_map_lookup_elem(&sessions, &key), TLS_CLOSE, SOCKET_IN);
	bpf_map_delete_elem(&sessions, &key);
}

/* A first read or write may itself start the handshake, and then keeps its session. */
static __always_inline void on_begin(__u64 address)
{
	struct session *session = find_session(address);

	if (session && !session->offsets[SOCKET_IN] && !session->offsets[SOCKET_OUT]) {
		session->has_peer = false;
		send_event(session, TLS_BEGIN, SOCKET_IN);
		return;
	}
	on_close(address);
	add_session(address, TLS_BEGIN);
}

static __always_inline void end_errand(const struct key *runner)
{
	if (bpf_map_lookup_elem(&errands, runner))
		bpf_map_delete_elem(&errands, runner);
}

static __always_inline void on_entry(__u8 style, __u8 direction, __u32 frame)
{
	struct call call = { .session = argument(style, 0),
			     .direction = direction,
			     .style = style };
	struct session *session = find_session(call.session) ?: add_session(call.session, TLS_JOIN);
	struct errand errand = { .session = call.session, .direction = direction };
	struct key runner = runner_key(style), key;
	struct go_stack stack;

	end_errand(&runner);
	if (!session || is_advised_to_drop(session->id) || (style == TLS_GO && !argument(style, 2)))
		return;
	if (!session->has_peer)
		bpf_map_update_elem(&errands, &runner, &errand, BPF_ANY);
	call.before = *session;
	if (style == TLS_GO && direction == SOCKET_OUT)
		call.before.writes = __sync_fetch_and_add(&session->writes, 1) + 1;
	key = call_key(style, &stack);
	key.depth -= frame;
	call.buffer = argument(style, 1);
	call.count_at = style == TLS_EX2 ? argument(style, 4) : argument(style, 3);
	call.stack_top = call.buffer >= stack.bottom && call.buffer < stack.top ? stack.top : 0;
	call.entered = bpf_ktime_get_ns();
	bpf_map_update_elem(&calls, &key, &call, BPF_ANY);
}

static long copy_step(__u32 step, struct copy *copy)
{
	struct tls_record *record = copy->record;
	__u64 len = copy->left < PIECE_BYTES ? copy->left : PIECE_BYTES, copied = 0;

	if (step && !copy->skip)
		copy->skip = middle_to_skip(copy->left);
	barrier_var(len);
	if (step == STEPS_MAX - 1 || copy->skip >= copy->left)
		len = copy->left;
	else if (copy->skip)
		len = copy->skip;
	else if (len <= PIECE_BYTES && !user_read(record + 1, len, copy->from))
		copied = len;
	copy->skip = 0;
	copy->from += len;
	copy->left -= len;
	record->copied = copied;
	record->skipped = len - copied;
	record->is_last = !copy->left;
	barrier_var(copied);
	if (copied <= PIECE_BYTES)
		record_send(record, sizeof(*record) + copied);
	record->offsets[record->direction & 1] += len;
	return !copy->left;
}

__verified_once int send_data(const struct session *session, const struct call *call, __u64 len)
{
	struct scratch *scratch = session && call ? scratch_get() : NULL;
	struct copy copy = { .left = len };

	if (!scratch)
		return 0;
	copy.record = (void *)scratch->data;
	copy.from = call->buffer;
	copy.skip = call->style == TLS_SENDFILE ?
			    len :
			    advised_skip(session->id, call->direction,
					 session->offsets[call->direction & 1]);
	begin_record(copy.record, session, TLS_DATA, call->direction);
	copy.record->entered = call->entered;
	bpf_loop(STEPS_MAX, copy_step, &copy, 0);
	scratch_put(scratch);
	return 0;
}

/* The bytes that passed, if that is positive. */
static __always_inline __s64 result_of(const struct call *call)
{
	__s64 result = register_read(REGISTER_RESULT);

	if (call->style == TLS_GO || call->style == TLS_SENDFILE)
		return result;
	if (call->style == TLS_PLAIN)
		return (int)result;
	return (int)result <= 0 || user_read(&result, sizeof(result), call->count_at) ? -1 : result;
}

/* io.EOF points to a struct that holds the string "EOF". Other errors may be mere deadlines. */
static __always_inline bool is_go_eof(__u64 error)
{
	__u64 string[2];
	char text[3];

	return !user_read(string, sizeof(string), error) && string[1] == sizeof(text) &&
	       !user_read(text, sizeof(text), string[0]) && text[0] == 'E' && text[1] == 'O' &&
	       text[2] == 'F';
}

static __always_inline void report_end(const struct session *session, const struct call *call,
				       __s64 result)
{
	bool is_read = call->direction == SOCKET_IN;

	if (call->style == TLS_GO && argument(TLS_GO, 1)) {
		if (!is_read || is_go_eof(argument(TLS_GO, 2)))
			send_event(session, is_read ? TLS_EOF : TLS_ERROR, call->direction);
	} else if (call->style != TLS_GO && is_read && result <= 0) {
		struct errand errand = { .session = call->session, .wants_verdict = true };
		struct key runner = runner_key(call->style);

		bpf_map_update_elem(&errands, &runner, &errand, BPF_ANY);
	}
}

static __always_inline void finish_call(struct call *call)
{
	struct session *session = find_session(call->session), now = call->before;
	__u8 direction = call->direction & 1;
	__s64 result = result_of(call);

	/* Another goroutine may have closed it. */
	if (session && session->id != now.id)
		session = NULL;
	if (session)
		now = *session;
	/* One function called another, which has sent the bytes. */
	if (call->style != TLS_GO && (direction ? now.offsets[1] != call->before.offsets[1] :
						  now.offsets[0] != call->before.offsets[0]))
		return;
	if (direction == SOCKET_OUT)
		now.writes = call->before.writes;
	if (result > 0)
		send_data(&now, call, result);
	if (result > 0 && session)
		__sync_fetch_and_add(&session->offsets[direction], result);
	report_end(&now, call, result);
}

static __always_inline void on_return(__u8 style)
{
	struct go_stack stack;
	struct key key = call_key(style, &stack);
	struct call *found = bpf_map_lookup_elem(&calls, &key), call;

	if (!found)
		return;
	call = *found;
	bpf_map_delete_elem(&calls, &key);
	key.depth = 0;
	end_errand(&key);
	if (call.stack_top)
		call.buffer += stack.top - call.stack_top;
	finish_call(&call);
}

/* A read that fails does not itself say whether the peer has finished or is merely slow. */
static __always_inline void on_verdict(void)
{
	struct key runner = runner_key(TLS_PLAIN);
	struct errand *errand = bpf_map_lookup_elem(&errands, &runner);

	if (!errand || !errand->wants_verdict)
		return;
	if ((int)register_read(REGISTER_RESULT) == SSL_ERROR_ZERO_RETURN)
		send_event(find_session(errand->session), TLS_EOF, SOCKET_IN);
	bpf_map_delete_elem(&errands, &runner);
}

SEC("uprobe")
int on_site(void *ctx)
{
	const struct site_spec *spec = site_enter(ctx);
	__u32 role, style;

	if (!spec)
		return 0;
	role = spec->role;
	style = (__u8)spec->tag;
	if (role == TLS_AT_READ || role == TLS_AT_WRITE)
		on_entry(style, role == TLS_AT_READ ? SOCKET_IN : SOCKET_OUT,
			 spec->tag >> TLS_FRAME_SHIFT);
	else if (role == TLS_AT_RETURN)
		on_return(style);
	else if (role == TLS_AT_VERDICT)
		on_verdict();
	else if (role == TLS_AT_BEGIN)
		on_begin(argument(style, 0));
	else if (role == TLS_AT_SHUTDOWN)
		send_event(find_session(argument(style, 0)), TLS_EOF, SOCKET_OUT);
	else
		on_close(argument(style, 0));
	return 0;
}

/*
 * A session's socket is the one on which a TLS record passes during one of its calls, in the same
 * direction. That rules out what a callback does, and leaves one on memory BIOs without a peer.
 */
static __always_inline struct session *session_behind(struct pt_regs___call *regs, __u8 direction)
{
	struct key thread = runner_key(TLS_PLAIN), goroutine = runner_key(TLS_GO);
	struct errand *errand =
		bpf_map_lookup_elem(&errands, &thread) ?: bpf_map_lookup_elem(&errands, &goroutine);
	__u8 head[2];

	if (!errand || errand->wants_verdict || errand->direction != direction ||
	    shape_of_call(call_number(regs)).buffer != BUFFER_PLAIN ||
	    bpf_probe_read_user(head, sizeof(head), (void *)call_arg(regs, 1)) || head[0] != 0x17 ||
	    head[1] != 3)
		return NULL;
	return find_session(errand->session);
}

static __always_inline void send_peer(struct session *session, struct sock *sk)
{
	struct {
		struct tls_record record;
		struct socket_opening opening;
	} message;

	if (!session || session->has_peer || !sk)
		return;
	__builtin_memset(&message, 0, sizeof(message));
	begin_record(&message.record, session, TLS_PEER, SOCKET_IN);
	read_peer(sk, &message.opening);
	session->has_peer = record_send(&message, sizeof(message));
}

static __always_inline int on_socket_io(struct sock *sk, __u8 direction, int result)
{
	struct pt_regs___call *regs;

	/* Many a server maps OpenSSL and never has a session. */
	if (!last_id || result <= 1 || !is_traced(current_pid()))
		return 0;
	regs = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	if (call_is_running(regs))
		send_peer(session_behind(regs, direction), sk);
	return 0;
}

SEC("tp_btf/sock_recv_length")
int BPF_PROG(on_receive, struct sock *sk, int result)
{
	return on_socket_io(sk, SOCKET_IN, result);
}

SEC("tp_btf/sock_send_length")
int BPF_PROG(on_send, struct sock *sk, int result)
{
	return on_socket_io(sk, SOCKET_OUT, result);
}

/* In the place of those two before Linux 6.3. */
SEC("tp_btf/sys_exit")
int BPF_PROG(on_call_exit, struct pt_regs___call *regs, long result)
{
	struct call_shape shape = shape_of_call(call_number(regs));
	struct session *session;

	if (!last_id || shape.buffer != BUFFER_PLAIN || result <= 1 || !is_traced(current_pid()))
		return 0;
	session = session_behind(regs, shape.direction);
	if (session)
		send_peer(session, sock_of_fd(call_arg(regs, 0)));
	return 0;
}
