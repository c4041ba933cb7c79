// SPDX-License-Identifier: MIT
/*
 * Copies the clear text that the traced processes exchange with OpenSSL, GnuTLS and Go's
 * crypto/tls. An entry notes the buffer, and the return sends as much of it as the call says has
 * passed.
 */
#include "bpf/net/advice.bpf.h"
#include "bpf/net/stack.bpf.h"
#include "bpf/net/task.bpf.h"
#include "bpf/net/tls.h"
#include "bpf/net/tls_framing.bpf.h"

#define SSL_ERROR_WANT_WRITE 3
#define SSL_ERROR_ZERO_RETURN 6
#define GNUTLS_E_AGAIN (-28)

#define LARGE_CALL (64 << 10) /* from this size on, the framing of the bytes is followed */
#define PAYLOAD_MIN 256	      /* a smaller one is cheaper to copy than to skip */
#define COPY_STEPS_MAX (1 << 18)

/* Something in a process: a session, a thread or goroutine, or with @depth one of its calls. */
struct key {
	__u64 what;
	__u32 pid;
	__u32 depth;
};

struct session {
	__u64 offsets[2];
	__u64 write_began; /* the first attempt of a write that has to be repeated, or 0 */
	__u32 id;
	__u32 writes; /* in Go, how many have begun */
	bool is_corked;
};

struct call {
	struct session before;
	__u64 session;
	__u64 buffer;
	__u64 size;
	__u64 count_at;
	__u64 stack_top; /* if the buffer is on a goroutine's stack, which may move */
	__u64 entered;
	__u8 direction;
	__u8 style;
	bool is_handshake;
};

/* A thread's last call of OpenSSL, if it failed. Only SSL_get_error() tells why. */
struct failure {
	__u64 session;
	__u64 write_entered; /* 0 for a read */
};

struct go_stack {
	__u64 bottom, top;
};

/* In scratch memory, where the verifier does not follow the values from step to step. */
struct copy {
	__u64 from, left;
	__u64 skip;	 /* on user space's advice */
	__u64 next_unit; /* the address of a frame or chunk, if there is @framing */
	enum framing framing;
	__u32 writes;
	struct tls_record record;
	char data[PIECE_BYTES];
};

_Static_assert(sizeof(struct copy) <= TLS_SCRATCH_ROOM, "the scratch memory is too small");

#define TABLE(name, value_type)                      \
	struct {                                     \
		__uint(type, BPF_MAP_TYPE_LRU_HASH); \
		__uint(max_entries, STREAMS_MAX);    \
		__type(key, struct key);             \
		__type(value, value_type);           \
	} name SEC(".maps")

TABLE(sessions, struct session);
TABLE(calls, struct call);
TABLE(failures, struct failure);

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

static __always_inline void begin_record(struct tls_record *record, const struct session *session,
					 __u16 kind, __u8 direction)
{
	__builtin_memset(record, 0, sizeof(*record));
	record->stream.offsets[DIR_IN] = session->offsets[DIR_IN];
	record->stream.offsets[DIR_OUT] = session->offsets[DIR_OUT];
	record->stream.id = session->id;
	record->stream.written = session->writes;
	record->stream.direction = direction;
	record_init(&record->stream.head, kind, 0, bpf_ktime_get_ns());
}

static __always_inline void describe_call(struct tls_record *record, const struct call *call)
{
	record->entered = call->entered;
	if (call->style == TLS_GO)
		record->stream.goroutine = register_read(REGISTER_GOROUTINE);
	else if (samples_stacks && call->direction == DIR_OUT)
		record->stream.goroutine = running_task();
}

__verified_once int send_event(const struct session *session, enum stream_event event,
			       __u8 direction)
{
	struct tls_record record;

	if (!session)
		return 0;
	begin_record(&record, session, event, direction);
	return record_send(&record, sizeof(record));
}

__verified_once int send_empty_call(const struct session *session, const struct call *call)
{
	struct tls_record record;

	if (!session || !call)
		return 0;
	begin_record(&record, session, TLS_EMPTY_CALL, call->direction);
	describe_call(&record, call);
	return record_send(&record, sizeof(record));
}

/* No write is complete yet, though one may have begun and be making the handshake. */
__verified_once int announce(__u32 id, enum join join)
{
	struct tls_record record;

	begin_record(&record, &(struct session){ .id = id }, STREAM_OPEN, DIR_IN);
	record.stream.join = join;
	return record_send(&record, sizeof(record));
}

static __always_inline struct session *find_session(__u64 address)
{
	struct key key = key_of(address);

	return bpf_map_lookup_elem(&sessions, &key);
}

static __always_inline struct session *add_session(__u64 address, enum join join)
{
	struct session session = {};
	struct key key = key_of(address);

	session.id = __sync_fetch_and_add(&last_id, 1) + 1;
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
__verified_once int on_begin(__u64 address)
{
	struct session *session = find_session(address);

	if (session && !session->offsets[DIR_IN] && !session->offsets[DIR_OUT])
		return announce(session->id, JOIN_AT_START);
	on_close(address);
	add_session(address, JOIN_AT_START);
	return 0;
}

static __always_inline void forget_failure(void)
{
	struct key thread = thread_key(TLS_PLAIN);

	if (bpf_map_lookup_elem(&failures, &thread))
		bpf_map_delete_elem(&failures, &thread);
}

__verified_once int on_entry(enum tls_role role, __u8 style, __u32 frame, __u64 now)
{
	struct call call = {};
	struct session *session;
	struct go_stack stack;
	struct key key;

	call.session = argument(style, 0);
	call.direction = role == TLS_AT_WRITE ? DIR_OUT : DIR_IN;
	call.style = style;
	call.is_handshake = role == TLS_AT_HANDSHAKE;
	session = find_session(call.session) ?:
			  add_session(call.session, call.is_handshake && style == TLS_GNU ?
							    JOIN_AT_START :
							    JOIN_ANYWHERE);
	if (style < TLS_GNU)
		forget_failure();
	call.size = style == TLS_PLAIN ? (__u32)argument(style, 2) : argument(style, 2);
	if (!session || is_advised_to_drop(session->id) ||
	    (role == TLS_AT_WRITE && session->is_corked) ||
	    (style == TLS_GO && !call.is_handshake && !call.size))
		return 0;
	call.before = *session;
	if (style == TLS_GO && role == TLS_AT_WRITE)
		call.before.writes = __sync_fetch_and_add(&session->writes, 1) + 1;
	key = call_key(style, &stack);
	key.depth -= frame;
	call.buffer = argument(style, 1);
	call.count_at = style == TLS_EX2 ? argument(style, 4) : argument(style, 3);
	call.stack_top = call.buffer >= stack.bottom && call.buffer < stack.top ? stack.top : 0;
	call.entered = now;
	return bpf_map_update_elem(&calls, &key, &call, BPF_ANY);
}

static __always_inline struct copy *copy_in(__u32 slot)
{
	struct scratch *scratch = scratch_in(slot);

	return scratch ? (void *)scratch->data : NULL;
}

/* Sends a record of the next @len bytes, and of @skip more that are not copied. */
__verified_once int send_piece(__u32 slot, __u64 len, __u64 skip)
{
	struct copy *copy = copy_in(slot);
	struct stream_record *record;
	__u64 total = len + skip;

	if (!copy)
		return 0;
	record = &copy->record.stream;
	if (!is_at_most(&len, PIECE_BYTES) || user_read(copy->data, len, copy->from))
		len = 0;
	copy->from += total;
	copy->left -= total;
	copy->record.ends_call = !copy->left;
	record->copied = len;
	record->skipped = total - len;
	if (record->direction == DIR_OUT && copy->writes)
		record->written = copy->writes - !!copy->left;
	if (is_at_most(&len, PIECE_BYTES))
		record_send(record, sizeof(copy->record) + len);
	record->offsets[record->direction & 1] += total;
	record->since = 0;
	copy->record.call_len = 0;
	copy->record.lacked_room = false;
	return 0;
}

/* Steps over one frame or chunk. If it has a large payload, sends all up to the end of that. */
static __always_inline void pass_unit(__u32 slot, struct copy *copy)
{
	__u64 before = copy->next_unit - copy->from;
	struct unit unit = {};

	if (!read_unit(copy->framing, copy->next_unit, &unit) ||
	    before + unit.needed + unit.payload > copy->left) {
		copy->framing = FRAMING_NONE;
		return;
	}
	copy->next_unit += (__u64)unit.needed + unit.payload;
	if (unit.payload < PAYLOAD_MIN)
		return;
	if (before + unit.needed > PIECE_BYTES) {
		send_piece(slot, before, 0);
		before = 0;
	}
	send_piece(slot, before + unit.needed, unit.payload);
}

/* Returns whether it was the last step. */
__verified_once int copy_next(__u32 slot, __u32 step)
{
	struct copy *copy = copy_in(slot);
	__u64 skip;

	if (!copy)
		return true;
	skip = step == COPY_STEPS_MAX - 1 ? copy->left : copy->skip;
	copy->skip = 0;
	if (!skip && copy->framing && copy->next_unit - copy->from < PIECE_BYTES) {
		pass_unit(slot, copy);
		return !copy->left;
	}
	if (!skip && !copy->record.call_len) {
		skip = middle_to_skip(copy->left);
		copy->record.lacked_room = skip;
	}
	if (skip) {
		copy->framing = FRAMING_NONE;
		send_piece(slot, 0, skip < copy->left ? skip : copy->left);
	} else {
		send_piece(slot, copy->left < PIECE_BYTES ? copy->left : PIECE_BYTES, 0);
	}
	return !copy->left;
}

static long copy_step(__u32 step, const __u32 *slot)
{
	return copy_next(*slot, step) ? 1 : 0;
}

__verified_once int send_data(const struct session *session, const struct call *call, __u64 len)
{
	struct scratch *scratch = session && call ? scratch_get() : NULL;
	struct copy *copy;
	__u8 direction;
	__u32 slot;

	if (!scratch)
		return 0;
	slot = scratch->slot;
	direction = call->direction & 1;
	copy = (void *)scratch->data;
	copy->from = call->buffer;
	copy->left = len;
	copy->writes = session->writes;
	copy->skip = call->style == TLS_SENDFILE ?
			     len :
			     advised_skip(session->id, direction,
					  direction ? session->offsets[1] : session->offsets[0]);
	copy->framing = len < LARGE_CALL || copy->skip ?
				FRAMING_NONE :
				find_framing(call->buffer, copy->data, &copy->next_unit);
	begin_record(&copy->record, session, STREAM_DATA, direction);
	describe_call(&copy->record, call);
	copy->record.call_len = len;
	copy->record.fills_buffer = len == call->size;
	if (direction == DIR_OUT)
		copy->record.stream.since = session->write_began ?: call->entered;
	bpf_loop(COPY_STEPS_MAX, copy_step, &slot, 0);
	scratch_put(scratch);
	return 0;
}

/* The bytes that passed, if that is positive. */
static __always_inline __s64 result_of(const struct call *call)
{
	__s64 result = register_read(REGISTER_RESULT);

	if (call->style == TLS_PLAIN)
		return (int)result;
	if (call->style != TLS_EX && call->style != TLS_EX2)
		return result;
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

static __always_inline void note_blocked_write(struct session *session, __u64 entered)
{
	if (session && !session->write_began)
		session->write_began = entered;
}

/* Go can return an error along with bytes. */
static __always_inline void report_go_error(const struct session *session, __u8 direction)
{
	if (argument(TLS_GO, 1) && (direction == DIR_OUT || is_go_eof(argument(TLS_GO, 2))))
		send_event(session, direction == DIR_IN ? STREAM_EOF : STREAM_ERROR, direction);
}

__verified_once int note_failure(__u64 session, __u64 write_entered)
{
	struct failure failure = { session, write_entered };
	struct key thread = thread_key(TLS_PLAIN);

	return bpf_map_update_elem(&failures, &thread, &failure, BPF_ANY);
}

static __always_inline void on_failure(struct session *session, const struct call *call,
				       __s64 result)
{
	if (call->style != TLS_GNU)
		note_failure(call->session, call->direction == DIR_OUT ? call->entered : 0);
	else if (call->direction == DIR_IN && !result && call->size)
		send_event(session, STREAM_EOF, DIR_IN);
	else if (call->direction == DIR_OUT && result == GNUTLS_E_AGAIN)
		note_blocked_write(session, call->entered);
}

static __always_inline void finish_call(const struct call *call)
{
	struct session *session = find_session(call->session), now = call->before;
	__s64 result = call->is_handshake ? 0 : result_of(call);
	__u8 direction = call->direction & 1;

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
	else if (session && !now.offsets[DIR_IN])
		send_empty_call(&now, call);
	if (result > 0 && session) {
		__sync_fetch_and_add(&session->offsets[direction], result);
		if (direction == DIR_OUT)
			session->write_began = 0;
	}
	if (call->is_handshake)
		return;
	if (call->style == TLS_GO)
		report_go_error(&now, direction);
	else if (result <= 0)
		on_failure(session, call, result);
}

__verified_once int on_return(__u8 style)
{
	struct go_stack stack;
	struct key key = call_key(style, &stack);
	struct call *found = bpf_map_lookup_elem(&calls, &key), call;

	if (!found)
		return 0;
	call = *found;
	bpf_map_delete_elem(&calls, &key);
	if (call.stack_top)
		call.buffer += stack.top - call.stack_top;
	finish_call(&call);
	return 0;
}

__verified_once int on_error_code(void)
{
	struct key thread = thread_key(TLS_PLAIN);
	struct failure *failure = bpf_map_lookup_elem(&failures, &thread);
	int code;

	if (!failure)
		return 0;
	code = register_read(REGISTER_RESULT);
	if (code == SSL_ERROR_ZERO_RETURN && !failure->write_entered)
		send_event(find_session(failure->session), STREAM_EOF, DIR_IN);
	else if (code == SSL_ERROR_WANT_WRITE)
		note_blocked_write(find_session(failure->session), failure->write_entered);
	return bpf_map_delete_elem(&failures, &thread);
}

__verified_once int set_cork(__u64 address, bool is_corked)
{
	struct session *session = find_session(address) ?: add_session(address, JOIN_ANYWHERE);

	if (session)
		session->is_corked = is_corked;
	return 0;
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
	/* Go calls its handshake once, so that is where a connection begins. */
	if (role == TLS_AT_HANDSHAKE && style == TLS_GO)
		on_begin(argument(style, 0));
	if (role == TLS_AT_READ || role == TLS_AT_WRITE || role == TLS_AT_HANDSHAKE)
		on_entry(role, style, spec->tag >> TLS_FRAME_SHIFT, bpf_ktime_get_ns());
	else if (role == TLS_AT_RETURN)
		on_return(style);
	else if (role == TLS_AT_ERROR_CODE)
		on_error_code();
	else if (role == TLS_AT_BEGIN)
		on_begin(argument(style, 0));
	else if (role == TLS_AT_CORK || role == TLS_AT_UNCORK)
		set_cork(argument(style, 0), role == TLS_AT_CORK);
	else if (role == TLS_AT_SHUTDOWN)
		send_event(find_session(argument(style, 0)), STREAM_EOF, DIR_OUT);
	else
		on_close(argument(style, 0));
	return 0;
}

/* Returns an enum write_kind. */
__verified_once int kind_of_write(__u8 style)
{
	const struct session *session = find_session(argument(style, 0));

	if (session && is_advised_to_drop(session->id))
		return WRITE_UNREAD;
	return session && is_known_server(session->id) ? WRITE_ANSWERS : WRITE_ASKS;
}

/* Takes the place of on_site() at the entries of writes, under --stack and --why. */
SEC("uprobe")
int on_write_with_stack(void *ctx)
{
	const struct site_spec *spec = site_enter(ctx);
	__u64 now = bpf_ktime_get_ns();

	if (!spec)
		return 0;
	if (may_want_stack(now))
		send_stack_of_write(kind_of_write(spec->tag), now);
	on_entry(TLS_AT_WRITE, spec->tag, spec->tag >> TLS_FRAME_SHIFT, now);
	return 0;
}
