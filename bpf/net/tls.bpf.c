// SPDX-License-Identifier: MIT
/*
 * Copies the clear text that the traced processes exchange with OpenSSL, GnuTLS and Go's
 * crypto/tls. An entry notes the buffer, and the return sends as much of it as the call says has
 * passed.
 */
#include "bpf/include/branch.h"
#include "bpf/net/stack.bpf.h"
#include "bpf/net/tls_calls.bpf.h"
#include "bpf/net/tls_copy.bpf.h"

#define GNUTLS_E_AGAIN (-28)

/* What the registers say at a site. */
struct values {
	union {
		struct {
			__u64 session, buffer, size, count_at; /* at an entry */
		};
		struct {
			__u64 result, error_type, error; /* at a return; the error is Go's */
		};
	};
	__u64 stack_pointer; /* as it was at the function's entry */
	__u64 goroutine;
	union tls_tag tag;
};

struct go_stack {
	__u64 bottom, top;
};

/* By thread, the session of a call that has just failed. Only SSL_get_error() tells why it did. */
TABLE(failures, __u64);

/* The verifier wants a constant offset in the context. */
#define REGISTER(ctx, number) (((const volatile __u64 *)(ctx))[number])

static __always_inline __u64 argument(void *ctx, __u8 style, const int index)
{
	const __u8 c[] = C_ARGUMENT_REGISTERS, go[] = GO_ARGUMENT_REGISTERS;
	__u64 in_c = REGISTER(ctx, c[index]), in_go = REGISTER(ctx, go[index]);

	return style == TLS_GO ? in_go : in_c;
}

/* NULL if the hit is not ours, or is on a branch that goes the other way. */
static __always_inline const struct site_spec *enter(void *ctx, struct values *values)
{
	const struct site_spec *spec = site_enter(ctx);
	union tls_tag tag = { .bits = spec ? spec->tag : 0 };
	__u64 fourth = argument(ctx, tag.style, 3), fifth = argument(ctx, tag.style, 4);

	if (!spec || condition_holds(tag.ignored, REGISTER(ctx, X86_FLAGS)))
		return NULL;
	*values = (struct values){ .session = argument(ctx, tag.style, 0),
				   .buffer = argument(ctx, tag.style, 1),
				   .size = argument(ctx, tag.style, 2),
				   .count_at = tag.style == TLS_EX2 ? fifth : fourth,
				   .stack_pointer = REGISTER(ctx, REGISTER_SP) + tag.frame,
				   .goroutine = REGISTER(ctx, REGISTER_GOROUTINE),
				   .tag = tag };
	return spec;
}

/* A call's distance from the top of the stack stays the same when Go moves the stack. */
static __always_inline struct key call_key(const struct values *values, struct go_stack *stack)
{
	struct key key = key_of(values->tag.style == TLS_GO ? values->goroutine : host_tid());

	*stack = (struct go_stack){};
	if (values->tag.style == TLS_GO)
		user_read(stack, sizeof(*stack), key.what);
	key.depth = stack->top - values->stack_pointer;
	return key;
}

/* Returns the session of the thread's failed call, or 0. */
__verified_once __u64 take_failure(void)
{
	struct key thread = key_of(host_tid());
	__u64 *found = bpf_map_lookup_elem(&failures, &thread), session;

	if (!found)
		return 0;
	session = *found;
	bpf_map_delete_elem(&failures, &thread);
	return session;
}

__verified_once int note_failure(__u64 session)
{
	struct key thread = key_of(host_tid());

	return bpf_map_update_elem(&failures, &thread, &session, BPF_ANY);
}

__verified_once int on_entry(enum tls_role role, const struct values *values, __u64 now)
{
	struct call call = {};
	struct session *session;
	struct go_stack stack;
	struct key key;
	__u8 style;

	if (!values)
		return 0;
	style = values->tag.style;
	call.session = values->session;
	call.direction = role == TLS_AT_WRITE ? DIR_OUT : DIR_IN;
	call.style = style;
	call.is_handshake = role == TLS_AT_HANDSHAKE;
	session = find_session(call.session) ?:
			  add_session(call.session, call.is_handshake && style == TLS_GNU ?
							    JOIN_AT_START :
							    JOIN_ANYWHERE);
	if (values->tag.notes_thread)
		take_failure();
	call.size = style == TLS_PLAIN ? (__u32)values->size : values->size;
	if (!session || is_advised_to_drop(session->id) ||
	    (role == TLS_AT_WRITE && session->is_corked) ||
	    (style == TLS_GO && !call.is_handshake && !call.size))
		return 0;
	session->failed_write = 0;
	call.before = *session;
	if (style == TLS_GO && role == TLS_AT_WRITE)
		call.before.writes = __sync_fetch_and_add(&session->writes, 1) + 1;
	key = call_key(values, &stack);
	call.buffer = values->buffer;
	if (style == TLS_GO)
		call.goroutine = values->goroutine;
	else
		call.count_at = values->count_at;
	call.stack_top = call.buffer >= stack.bottom && call.buffer < stack.top ? stack.top : 0;
	call.entered = now;
	call_put(&key, &call);
	return 0;
}

/* The bytes that passed, if that is positive. */
static __always_inline __s64 result_of(const struct call *call, __s64 result)
{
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
static __always_inline void report_go_error(const struct session *session, __u8 direction,
					    const struct values *values)
{
	if (values->error_type && (direction == DIR_OUT || is_go_eof(values->error)))
		send_event(session, direction == DIR_IN ? STREAM_EOF : STREAM_ERROR, direction);
}

static __always_inline void on_failure(struct session *session, const struct call *call,
				       __s64 result)
{
	if (call->style != TLS_GNU && session && call->direction == DIR_OUT)
		session->failed_write = call->entered;
	else if (call->style == TLS_GNU && call->direction == DIR_IN && !result && call->size)
		send_event(session, STREAM_EOF, DIR_IN);
	else if (call->style == TLS_GNU && call->direction == DIR_OUT && result == GNUTLS_E_AGAIN)
		note_blocked_write(session, call->entered);
}

static __always_inline void finish_call(const struct call *call, const struct values *values)
{
	struct session *session = find_session(call->session), now = call->before;
	__s64 result = call->is_handshake ? 0 : result_of(call, values->result);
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
		report_go_error(&now, direction, values);
	else if (result <= 0)
		on_failure(session, call, result);
	if (result <= 0 && values->tag.notes_thread)
		note_failure(call->session);
}

__verified_once int on_return(const struct values *values)
{
	struct go_stack stack;
	struct call call;
	struct key key;

	if (!values)
		return 0;
	key = call_key(values, &stack);
	if (!call_take(&key, &call))
		return 0;
	if (call.stack_top)
		call.buffer += stack.top - call.stack_top;
	finish_call(&call, values);
	return 0;
}

__verified_once int on_error_code(__u64 address, int code)
{
	struct session *session = find_session(address);

	if (session && code == SSL_ERROR_ZERO_RETURN && !session->failed_write)
		send_event(session, STREAM_EOF, DIR_IN);
	else if (session && code == SSL_ERROR_WANT_WRITE)
		note_blocked_write(session, session->failed_write);
	return 0;
}

__verified_once int set_cork(__u64 address, bool is_corked)
{
	struct session *session = find_session(address) ?: add_session(address, JOIN_ANYWHERE);

	if (session)
		session->is_corked = is_corked;
	return 0;
}

/* Go's second and third results are in the registers of its arguments, or still in its frame. */
static __always_inline bool read_results(void *ctx, const struct site_spec *spec,
					 struct values *values)
{
	__u64 stack = REGISTER(ctx, REGISTER_SP);

	values->result = REGISTER(ctx, REGISTER_RESULT);
	return !spec->fetch_count || (!user_read(&values->result, sizeof(__u64),
						 stack + spec->fetches[0].operand.offset) &&
				      !user_read(&values->error_type, 2 * sizeof(__u64),
						 stack + spec->fetches[1].operand.offset));
}

SEC("uprobe")
int on_site(void *ctx)
{
	struct values values;
	const struct site_spec *spec = enter(ctx, &values);
	__u32 role;

	if (!spec)
		return 0;
	role = spec->role;
	/* Go calls its handshake once, so that is where a connection begins. */
	if (role == TLS_AT_HANDSHAKE && values.tag.style == TLS_GO)
		on_begin(values.session);
	if (role == TLS_AT_READ || role == TLS_AT_WRITE || role == TLS_AT_HANDSHAKE)
		on_entry(role, &values, bpf_ktime_get_ns());
	else if (role == TLS_AT_RETURN)
		on_return(read_results(ctx, spec, &values) ? &values : NULL);
	else if (role == TLS_AT_ERROR_CODE)
		on_error_code(spec->fetch_count ? register_read(spec->fetches[0].operand.base) :
						  take_failure(),
			      REGISTER(ctx, REGISTER_RESULT));
	else if (role == TLS_AT_BEGIN)
		on_begin(values.session);
	else if (role == TLS_AT_CORK || role == TLS_AT_UNCORK)
		set_cork(values.session, role == TLS_AT_CORK);
	else if (role == TLS_AT_SHUTDOWN)
		send_event(find_session(values.session), STREAM_EOF, DIR_OUT);
	else
		on_close(values.session);
	return 0;
}

/* Returns an enum write_kind. */
__verified_once int kind_of_write(__u64 address)
{
	const struct session *session = find_session(address);

	if (session && is_advised_to_drop(session->id))
		return WRITE_UNREAD;
	return session && is_known_server(session->id) ? WRITE_ANSWERS : WRITE_ASKS;
}

/* Takes the place of on_site() at the entries of writes, under --stack and --why. */
SEC("uprobe")
int on_write_with_stack(void *ctx)
{
	__u64 now = bpf_ktime_get_ns();
	struct values values;

	if (!enter(ctx, &values))
		return 0;
	if (may_want_stack(now))
		send_stack_of_write(kind_of_write(values.session), now);
	on_entry(TLS_AT_WRITE, &values, now);
	return 0;
}
