// SPDX-License-Identifier: MIT
/* Finds the TLS functions in a file, and the cheapest place in each to probe. */
#include "net/tls_sites.h"

#include "bpf/net/tls.h"
#include "probe/code.h"
#include "probe/function.h"
#include "probe/golang.h"
#include "trace/calls.h"

#define PROLOGUE_MAX 8 /* instructions */
#define CALL_SEARCH_MAX 64

/* Offsets in OpenSSL's struct bio_method_st, since 1.1.1. */
#define BIO_METHOD_WRITE_AT 16
#define BIO_METHOD_READ_AT 32

struct hook {
	const char *name;
	enum tls_role role;
	enum tls_style style;
};

/* SSL_peek() is not among them, because a read will yield the same bytes. */
static const struct hook hooks[] = {
	{ "SSL_read", TLS_AT_READ, TLS_PLAIN },
	{ "SSL_read_ex", TLS_AT_READ, TLS_EX },
	{ "SSL_write", TLS_AT_WRITE, TLS_PLAIN },
	{ "SSL_write_ex", TLS_AT_WRITE, TLS_EX },
	{ "SSL_write_ex2", TLS_AT_WRITE, TLS_EX2 },
	{ "SSL_sendfile", TLS_AT_WRITE, TLS_SENDFILE },
	{ "SSL_do_handshake", TLS_AT_HANDSHAKE, TLS_PLAIN },
	{ "SSL_get_error", TLS_AT_ERROR_CODE, TLS_PLAIN },
	{ "SSL_set_accept_state", TLS_AT_BEGIN, TLS_PLAIN },
	{ "SSL_set_connect_state", TLS_AT_BEGIN, TLS_PLAIN },
	{ "SSL_clear", TLS_AT_BEGIN, TLS_PLAIN }, /* OpenSSL calls it as a handshake begins */
	{ "SSL_shutdown", TLS_AT_SHUTDOWN, TLS_PLAIN },
	{ "SSL_free", TLS_AT_CLOSE, TLS_PLAIN },
	{ "gnutls_record_recv", TLS_AT_READ, TLS_GNU },
	{ "gnutls_record_send2", TLS_AT_WRITE, TLS_GNU }, /* gnutls_record_send() jumps to it */
	{ "gnutls_handshake", TLS_AT_HANDSHAKE, TLS_GNU },
	{ "gnutls_record_cork", TLS_AT_CORK, TLS_GNU },
	{ "gnutls_record_uncork", TLS_AT_UNCORK, TLS_GNU },
	{ "gnutls_bye", TLS_AT_SHUTDOWN, TLS_GNU },
	{ "gnutls_deinit", TLS_AT_CLOSE, TLS_GNU },
	{ "crypto/tls.(*Conn).Read", TLS_AT_READ, TLS_GO },
	{ "crypto/tls.(*Conn).Write", TLS_AT_WRITE, TLS_GO },
	{ "crypto/tls.(*Conn).serverHandshake", TLS_AT_HANDSHAKE, TLS_GO },
	{ "crypto/tls.(*Conn).clientHandshake", TLS_AT_HANDSHAKE, TLS_GO },
	{ "crypto/tls.(*Conn).Close", TLS_AT_CLOSE, TLS_GO },
};

static bool begins(const struct instruction *instruction, const char *mnemonic,
		   const char *operands)
{
	return streq(instruction->mnemonic, mnemonic) &&
	       strncmp(instruction->operands, operands, strlen(operands)) == 0;
}

/* Whether it is one of those that set up a stack protector, which leave the arguments alone. */
static bool is_harmless(const struct instruction *instruction)
{
	return begins(instruction, "endbr64", "") || begins(instruction, "test", "") ||
	       begins(instruction, "mov", "rax,") || begins(instruction, "xor", "eax,") ||
	       begins(instruction, "mov", "qword ptr [rsp");
}

/*
 * The kernel emulates a push, a call or a branch under a probe, but single-steps anything else,
 * which in a virtual machine costs several times the trap. So @entry moves to such an instruction
 * if one comes while the arguments are still in place.
 */
static void move_to_cheap_site(const struct binary *binary, struct pick *entry)
{
	struct instruction instruction = { .next = entry->address };
	struct code *code;
	u32 frame = 0;

	if (code_open(binary, &code))
		return;
	for (int i = 0; i < PROLOGUE_MAX && code_decode(code, instruction.next, &instruction);
	     i++) {
		if (instruction.target || begins(&instruction, "push", "r")) {
			entry->address = instruction.address;
			entry->spec.tag |= frame << TLS_FRAME_SHIFT;
			break;
		}
		if (begins(&instruction, "sub", "rsp, ") && instruction.operands[5] <= '9')
			frame += strtoul(instruction.operands + 5, NULL, 0);
		else if (!is_harmless(&instruction))
			break;
	}
	code_close(code);
}

/*
 * Like call_sites_add(), but without its warning for a function that can jump into another file:
 * nothing is missed if the return of a handshake is not seen.
 */
static int add_handshake_returns(struct producer *producer, struct binary *binary,
				 const struct wanted_function *function, struct pick exit)
{
	struct function_edges edges;
	int err = function_find_edges(binary, function->address, function->size, &edges);

	vec_for_each(end, &edges.returns) {
		exit.address = end->address;
		err = err ?: site_add(producer, binary, &exit);
	}
	vec_free(&edges.returns);
	return err;
}

static int add_hook(struct producer *producer, struct binary *binary, const struct hook *hook,
		    const struct wanted_function *function, bool with_stacks)
{
	bool is_paired = hook->role == TLS_AT_READ || hook->role == TLS_AT_WRITE ||
			 hook->role == TLS_AT_HANDSHAKE;
	bool is_error_code = hook->role == TLS_AT_ERROR_CODE;
	bool is_moved = is_paired && hook->style != TLS_GO;
	struct pick entry = { .program = "on_site", .label = hook->name }, exit;
	int err;

	entry.spec = (struct site_spec){ .role = hook->role, .tag = hook->style };
	exit = entry;
	if (with_stacks && hook->role == TLS_AT_WRITE)
		entry.program = "on_write_with_stack";
	if (is_paired)
		exit.spec.role = TLS_AT_RETURN;
	if (is_moved && hook->role == TLS_AT_HANDSHAKE)
		err = add_handshake_returns(producer, binary, function, exit);
	else
		err = call_sites_add(producer, binary, function,
				     is_error_code || is_moved ? NULL : &entry,
				     is_paired || is_error_code ? &exit : NULL);
	if (!err && is_moved) {
		entry.address = function->address;
		move_to_cheap_site(binary, &entry);
		err = call_entry_add(producer, binary, function, &entry);
	}
	if (err != -ENOEXEC)
		return err;
	/* As when SSL_write_ex() only jumps to SSL_write_ex2(), which has its own sites. */
	log_debug("%s is left out: %s", hook->name, log_reason());
	return 0;
}

/* The first direct call in the function at @address: of @target, or with 0 of anything. */
static bool find_call(struct code *code, u64 address, u64 target, struct instruction *call)
{
	call->next = address;
	for (int i = 0; address && i < CALL_SEARCH_MAX && code_decode(code, call->next, call);
	     i++) {
		if (call->kind == INSTRUCTION_CALL && call->target &&
		    (!target || call->target == target))
			return true;
	}
	return false;
}

/* BIO_f_ssl() does nothing but return the address of its table of methods. */
static u64 find_bio_methods(struct code *code, u64 address)
{
	struct instruction instruction = { .next = address };

	while (code_decode(code, instruction.next, &instruction) &&
	       streq(instruction.mnemonic, "endbr64"))
		continue;
	return instruction.slot;
}

/* Puts sites around the call in @method of the internal function that @wrapper calls. */
static int add_bio_call(struct producer *producer, struct binary *binary, struct code *code,
			u64 method, u64 wrapper, struct site_spec spec)
{
	struct pick pick = { .program = "on_site", .label = "BIO_f_ssl", .spec = spec };
	struct instruction call;
	int err;

	if (!find_call(code, wrapper, 0, &call) || !find_call(code, method, call.target, &call))
		return 0;
	pick.address = call.address;
	err = site_add(producer, binary, &pick);
	pick.address = call.next;
	pick.spec.role = TLS_AT_RETURN;
	return err ?: site_add(producer, binary, &pick);
}

static u64 address_of(const struct wanted_function *functions, const char *name)
{
	while (!streq(functions->name, name))
		functions++;
	return functions->address;
}

/*
 * A BIO_f_ssl filter bypasses SSL_read_ex() and SSL_write_ex(), and calls the unexported functions
 * behind them with the same arguments. Those end in an indirect jump, so the calls are probed.
 */
static int add_bio_filter(struct producer *producer, struct binary *binary,
			  const struct wanted_function *functions)
{
	u64 write_ex2 = address_of(functions, "SSL_write_ex2"), methods;
	struct code *code;
	int err = code_open(binary, &code);

	if (err)
		return err;
	methods = find_bio_methods(code, address_of(functions, "BIO_f_ssl"));
	if (methods)
		err = add_bio_call(producer, binary, code, binary_read_pointer(binary, methods + BIO_METHOD_READ_AT), address_of(functions, "SSL_read_ex"), (struct site_spec){ .role = TLS_AT_READ, .tag = TLS_EX }) ?:
			      add_bio_call(
				      producer, binary, code,
				      binary_read_pointer(binary, methods + BIO_METHOD_WRITE_AT),
				      write_ex2 ?: address_of(functions, "SSL_write_ex"),
				      (struct site_spec){ .role = TLS_AT_WRITE,
							  .tag = write_ex2 ? TLS_EX2 : TLS_EX });
	code_close(code);
	return err;
}

int tls_sites_pick(struct producer *producer, struct binary *binary, bool with_stacks)
{
	struct wanted_function functions[ARRAY_SIZE(hooks) + 1] = {};
	bool has_go = go_version(binary) >= 18; /* older ones pass arguments on the stack */
	size_t count = 0;
	int err = 0;

	/* Go's come last. */
	for (; count < ARRAY_SIZE(hooks) && (has_go || hooks[count].style != TLS_GO); count++)
		functions[count].name = hooks[count].name;
	functions[count].name = "BIO_f_ssl";
	functions_find(binary, functions, count + 1);
	for (size_t i = 0; !err && i < count; i++) {
		if (functions[i].address)
			err = add_hook(producer, binary, &hooks[i], &functions[i], with_stacks);
	}
	return err ?: functions[count].address ? add_bio_filter(producer, binary, functions) : 0;
}
