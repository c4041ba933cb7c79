// SPDX-License-Identifier: MIT
/* Finds the TLS functions in a file, and the cheapest place in each to probe. */
#include "net/tls_sites.h"

#include "bpf/net/tls.h"
#include "probe/code.h"
#include "probe/golang.h"
#include "trace/calls.h"

#define PROLOGUE_MAX 8 /* instructions */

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
	{ "SSL_get_error", TLS_AT_ERROR_CODE, TLS_PLAIN },
	{ "SSL_set_accept_state", TLS_AT_BEGIN, TLS_PLAIN },
	{ "SSL_set_connect_state", TLS_AT_BEGIN, TLS_PLAIN },
	{ "SSL_shutdown", TLS_AT_SHUTDOWN, TLS_PLAIN },
	{ "SSL_clear", TLS_AT_CLOSE, TLS_PLAIN },
	{ "SSL_free", TLS_AT_CLOSE, TLS_PLAIN },
	{ "crypto/tls.(*Conn).Read", TLS_AT_READ, TLS_GO },
	{ "crypto/tls.(*Conn).Write", TLS_AT_WRITE, TLS_GO },
	{ "crypto/tls.(*Conn).serverHandshake", TLS_AT_BEGIN, TLS_GO },
	{ "crypto/tls.(*Conn).clientHandshake", TLS_AT_BEGIN, TLS_GO },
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

static int add_hook(struct producer *producer, struct binary *binary, const struct hook *hook,
		    const struct wanted_function *function)
{
	bool moves_bytes = hook->role == TLS_AT_READ || hook->role == TLS_AT_WRITE;
	bool is_error_code = hook->role == TLS_AT_ERROR_CODE;
	bool is_moved = moves_bytes && hook->style != TLS_GO;
	struct pick entry = { .program = "on_site", .label = hook->name }, exit;
	int err;

	entry.spec = (struct site_spec){ .role = hook->role, .tag = hook->style };
	exit = entry;
	if (moves_bytes)
		exit.spec.role = TLS_AT_RETURN;
	err = call_sites_add(producer, binary, function, is_error_code || is_moved ? NULL : &entry,
			     moves_bytes || is_error_code ? &exit : NULL);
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

int tls_sites_pick(struct producer *producer, struct binary *binary)
{
	struct wanted_function functions[ARRAY_SIZE(hooks)] = {};
	bool has_go = go_version(binary) >= 18; /* older ones pass arguments on the stack */
	size_t count = 0;
	int err = 0;

	/* Go's come last. */
	for (; count < ARRAY_SIZE(hooks) && (has_go || hooks[count].style != TLS_GO); count++)
		functions[count].name = hooks[count].name;
	functions_find(binary, functions, count);
	for (size_t i = 0; !err && i < count; i++) {
		if (functions[i].address)
			err = add_hook(producer, binary, &hooks[i], &functions[i]);
	}
	return err;
}
