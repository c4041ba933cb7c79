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
	__u32 writes; /* in Go, how many have begun */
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
struct activity {
	__u64 session;
	__u8 direction;
	bool wants_error_code; /* otherwise it is looking for its socket */
};

struct go_stack {
	__u64 bottom, top;
};

struct copy {
	struct stream_record *record;
	__u64 from, left, skip;
	__u32 writes;
};

#define TABLE(name, value_type)                      \
	struct {                                     \
		__uint(type, BPF_MAP_TYPE_LRU_HASH); \
		__uint(max_entries, STREAMS_MAX);    \
		__type(key, struct key);             \
		__type(value, value_type);           \
	} name SEC(".maps")

TABLE(sessions, struct session);
TABLE(calls, struct call);
TABLE(activities, struct activity);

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

static __always_inline struct key thread_key(__u8 style)
{
	return key_of(style == TLS_GO ? register_read(REGISTER_GOROUTINE) : host_tid());
}

/* A call's distance from the top of the stack stays the same when Go moves the stack. */
static __always_inline struct key call_key(__u8 style, struct go_stack *stack)
{
	struct key key = thread_key(style);

	*stack = (struct go_stack){};
	if (style == TLS_GO)
		user_read(stack, sizeof(*stack), key.what);
	key.depth = stack->top - register_read(REGISTER_SP);
	return key;
}

static __always_inline void begin_record(struct stream_record *record,
					 const struct session *session, enum stream_event event,
					 __u8 direction)
{
	*record = (struct stream_record){
		.offsets = { session->offsets[DIR_IN], session->offsets[DIR_OUT] },
		.id = session->id,
		.written = session->writes,
		.direction = direction,
	};
	record_init(&record->head, event, 0, bpf_ktime_get_ns());
}

__verified_once int send_event(const struct session *session, enum stream_event event,
			       __u8 direction)
{
	struct stream_record record;

	if (!session)
		return 0;
	begin_record(&record, session, event, direction);
	return record_send(&record, sizeof(record));
}

/* No write is complete yet, though one may have begun and be making the handshake. */
__verified_once int announce(__u32 id, enum join join)
{
	struct stream_record record;

	begin_record(&record, &(struct session){ .id = id }, STREAM_OPEN, DIR_IN);
	record.join = join;
	return record_send(&record, sizeof(record));
}

static __always_inline struct session *find_session(__u64 address)
{
	struct key key = key_of(address);

	return bpf_map_lookup_elem(&sessions, &key);
}

static __always_inline struct session *add_session(__u64 address, enum join join)
{
	struct session session = { .id = __sync_fetch_and_add(&last_id, 1) + 1 };
	struct key key = key_of(address);

	if (!bpf_map_update_elem(&sessions, &key, &session, BPF_NOEXIST))
		announce(session.id, join);
	return bpf_map_lookup_elem(&sessions, &key);
}

static __always_inline void on_close(__u64 address)
{
	struct key key = key_of(address);

	send_event(bpf_map_lookup_elem(&sessions, &key), STREAM_CLOSE, DIR_IN);
	bpf_map_delete_elem(&sessions, &key);
}

/* A first read or write may itself start the handshake, and then keeps its session. */
static __always_inline void on_begin(__u64 address)
{
	struct session *session = find_session(address);

	if (session && !session->offsets[DIR_IN] && !session->offsets[DIR_OUT]) {
		session->has_peer = false;
		announce(session->id, JOIN_AT_START);
		return;
	}
	on_close(address);
	add_session(address, JOIN_AT_START);
}

static __always_inline void end_activity(const struct key *thread)
{
	if (bpf_map_lookup_elem(&activities, thread))
		bpf_map_delete_elem(&activities, thread);
}

static __always_inline void on_entry(__u8 style, __u8 direction, __u32 frame)
{
	struct call call = { .session = argument(style, 0),
			     .direction = direction,
			     .style = style };
	struct session *session =
		find_session(call.session) ?: add_session(call.session, JOIN_ANYWHERE);
	struct activity activity = { .session = call.session, .direction = direction };
	struct key thread = thread_key(style), key;
	struct go_stack stack;

	end_activity(&thread);
	if (!session || is_advised_to_drop(session->id) || (style == TLS_GO && !argument(style, 2)))
		return;
	if (!session->has_peer)
		bpf_map_update_elem(&activities, &thread, &activity, BPF_ANY);
	call.before = *session;
	if (style == TLS_GO && direction == DIR_OUT)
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
	struct stream_record *record = copy->record;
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
	if (record->direction == DIR_OUT && copy->writes)
		record->written = copy->writes - !!copy->left;
	barrier_var(copied);
	if (copied <= PIECE_BYTES)
		record_send(record, sizeof(*record) + copied);
	record->offsets[record->direction & 1] += len;
	record->since = 0;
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
	begin_record(copy.record, session, STREAM_DATA, call->direction);
	copy.record->since = call->direction == DIR_OUT ? call->entered : 0;
	copy.writes = session->writes;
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
	bool is_read = call->direction == DIR_IN;

	if (call->style == TLS_GO && argument(TLS_GO, 1)) {
		if (!is_read || is_go_eof(argument(TLS_GO, 2)))
			send_event(session, is_read ? STREAM_EOF : STREAM_ERROR, call->direction);
	} else if (call->style != TLS_GO && is_read && result <= 0) {
		struct activity activity = { .session = call->session, .wants_error_code = true };
		struct key thread = thread_key(call->style);

		bpf_map_update_elem(&activities, &thread, &activity, BPF_ANY);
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
	/* A nested call, such as SSL_write_ex2() in SSL_write_ex(), has sent the bytes. */
	if (call->style != TLS_GO && (direction ? now.offsets[1] != call->before.offsets[1] :
						  now.offsets[0] != call->before.offsets[0]))
		return;
	if (direction == DIR_OUT)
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
	end_activity(&key);
	if (call.stack_top)
		call.buffer += stack.top - call.stack_top;
	finish_call(&call);
}

/* Only SSL_get_error() tells whether a read failed because the peer has finished. */
static __always_inline void on_error_code(void)
{
	struct key thread = thread_key(TLS_PLAIN);
	struct activity *activity = bpf_map_lookup_elem(&activities, &thread);

	if (!activity || !activity->wants_error_code)
		return;
	if ((int)register_read(REGISTER_RESULT) == SSL_ERROR_ZERO_RETURN)
		send_event(find_session(activity->session), STREAM_EOF, DIR_IN);
	bpf_map_delete_elem(&activities, &thread);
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
		on_entry(style, role == TLS_AT_READ ? DIR_IN : DIR_OUT,
			 spec->tag >> TLS_FRAME_SHIFT);
	else if (role == TLS_AT_RETURN)
		on_return(style);
	else if (role == TLS_AT_ERROR_CODE)
		on_error_code();
	else if (role == TLS_AT_BEGIN)
		on_begin(argument(style, 0));
	else if (role == TLS_AT_SHUTDOWN)
		send_event(find_session(argument(style, 0)), STREAM_EOF, DIR_OUT);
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
	struct key thread = thread_key(TLS_PLAIN), goroutine = thread_key(TLS_GO);
	struct activity *activity = bpf_map_lookup_elem(&activities, &thread) ?:
					    bpf_map_lookup_elem(&activities, &goroutine);
	__u8 head[2];

	if (!activity || activity->wants_error_code || activity->direction != direction ||
	    shape_of_call(call_number(regs)).buffer != BUFFER_PLAIN ||
	    bpf_probe_read_user(head, sizeof(head), (void *)call_arg(regs, 1)) || head[0] != 0x17 ||
	    head[1] != 3)
		return NULL;
	return find_session(activity->session);
}

static __always_inline void send_peer(struct session *session, struct sock *sk)
{
	struct {
		struct stream_record record;
		struct peer_address peer;
	} message;

	if (!session || session->has_peer || !sk)
		return;
	__builtin_memset(&message, 0, sizeof(message));
	begin_record(&message.record, session, STREAM_PEER, DIR_IN);
	message.record.copied = sizeof(message.peer);
	read_peer(sk, &message.peer);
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
	return on_socket_io(sk, DIR_IN, result);
}

SEC("tp_btf/sock_send_length")
int BPF_PROG(on_send, struct sock *sk, int result)
{
	return on_socket_io(sk, DIR_OUT, result);
}

/* Stands in for the two socket tracepoints before Linux 6.3. */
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
