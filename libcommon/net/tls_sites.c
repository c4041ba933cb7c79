// SPDX-License-Identifier: MIT
/* Finds the TLS functions in a file, and the cheapest place in each to probe. */
#include "net/tls_sites.h"

#include "bpf/net/tls.h"
#include "probe/exits.h"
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

/* The search in one file. */
struct picker {
	struct producer *producer;
	struct binary *binary;
	bool with_stacks;
	bool notes_thread; /* as in union tls_tag */
};

/* SSL_peek() is not among them, because a read will yield the same bytes. */
static const struct hook hooks[] = {
	{ "SSL_get_error", TLS_AT_ERROR_CODE, TLS_PLAIN }, /* first, since it sets notes_thread */
	{ "SSL_read", TLS_AT_READ, TLS_PLAIN },
	{ "SSL_read_ex", TLS_AT_READ, TLS_EX },
	{ "SSL_write", TLS_AT_WRITE, TLS_PLAIN },
	{ "SSL_write_ex", TLS_AT_WRITE, TLS_EX },
	{ "SSL_write_ex2", TLS_AT_WRITE, TLS_EX2 },
	{ "SSL_sendfile", TLS_AT_WRITE, TLS_SENDFILE },
	{ "SSL_do_handshake", TLS_AT_HANDSHAKE, TLS_PLAIN },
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
 * if one comes while the arguments are still in place, and before any loop.
 */
static void move_to_cheap_site(const struct binary *binary, u64 first_target, struct pick *entry)
{
	struct instruction instruction = { .next = entry->address };
	struct code *code;
	u32 frame = 0;

	if (code_open(binary, &code))
		return;
	for (int i = 0; i < PROLOGUE_MAX && code_decode(code, instruction.next, &instruction);
	     i++) {
		if (instruction.address >= first_target || frame > TLS_FRAME_MAX)
			break;
		if (instruction.target || begins(&instruction, "push", "r")) {
			entry->address = instruction.address;
			entry->spec.tag |= (union tls_tag){ .frame = frame }.bits;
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
 * Go checks its stack with a branch, where the arguments are still in place. If it is taken, the
 * stack grows and the check runs again.
 */
static void move_to_stack_check(const struct binary *binary, u64 function, struct pick *entry)
{
	struct instruction branch;
	struct code *code;

	if (code_open(binary, &code))
		return;
	if (code_decode(code, go_stack_check(binary, function), &branch) &&
	    branch.next == entry->address && streq(branch.mnemonic, "jbe")) {
		entry->address = branch.address;
		entry->spec.tag |= (union tls_tag){ .ignored = branch_taken_with("jbe") }.bits;
	}
	code_close(code);
}

static u32 tag_of(const struct picker *picker, enum tls_style style)
{
	return (union tls_tag){ .style = style,
				.notes_thread = picker->notes_thread && style < TLS_GNU }
		.bits;
}

/* The sites at which one function ends. */
struct exits {
	struct pick model;
	const struct flow *flow; /* or NULL */
	u64 entry;		 /* the address of its entry's site */
	VEC(struct pick) picks;
};

static struct pick pick_at(const struct exits *exits, const struct cheap_exit *exit)
{
	struct pick pick = exits->model;

	pick.address = exit->address;
	pick.spec.tag |= (union tls_tag){ .frame = exit->frame, .ignored = exit->goes_on }.bits;
	return pick;
}

/* Two sites on one instruction would run in no certain order. */
static bool is_probed(const struct exits *exits, u64 address)
{
	vec_for_each(pick, &exits->picks) {
		if (pick->address == address)
			return true;
	}
	return address == exits->entry;
}

/*
 * Adds branches in place of @ret if it can, and else that. Of SSL_get_error() only two results
 * matter, so its usual one, SSL_ERROR_WANT_READ, then takes no trap at all.
 */
static int add_c_return(struct exits *exits, u64 ret)
{
	bool is_error_code = exits->model.spec.role == TLS_AT_ERROR_CODE;
	u64 unwanted =
		is_error_code ? ~(1ULL << SSL_ERROR_WANT_WRITE | 1ULL << SSL_ERROR_ZERO_RETURN) : 0;
	struct cheap_exits cheap = {};
	bool is_cheap = exits->flow && exits_find_branches(exits->flow, ret, unwanted, &cheap);
	size_t len_before = exits->picks.len;
	int err = 0;

	for (size_t i = 0; is_cheap && !err && i < cheap.len; i++) {
		struct pick pick = pick_at(exits, &cheap.items[i]);
		u8 session =
			is_error_code ? exits_find_first_argument(exits->flow, pick.address) : 0;

		pick.spec.fetch_count = is_error_code;
		pick.spec.fetches[0].operand = operand_in_register(session, sizeof(u64), 0);
		is_cheap = session != NO_REGISTER && !is_probed(exits, pick.address);
		err = vec_push(&exits->picks, pick);
	}
	if (is_cheap || err)
		return err;
	exits->picks.len = len_before;
	return vec_push(&exits->picks, pick_at(exits, &(struct cheap_exit){ ret }));
}

static int add_c_returns(struct exits *exits, const struct function_edges *edges)
{
	bool has_ret = false;
	int err = 0;

	vec_for_each(end, &edges->returns) {
		err = err ?: add_c_return(exits, end->address);
		has_ret |= is_probed(exits, end->address);
	}
	/* A site that goes by the thread's last failure must see each call of SSL_get_error(). */
	if (err || !has_ret || !exits->flow || exits->model.spec.role != TLS_AT_ERROR_CODE)
		return err;
	exits->flow = NULL;
	exits->picks.len = 0;
	vec_for_each(end, &edges->returns)
		err = err ?: add_c_return(exits, end->address);
	return err;
}

static int begins_at(const struct symbol *function, void *address)
{
	return function->address == *(u64 *)address;
}

static int add_go_returns(struct exits *exits, struct binary *binary,
			  const struct function_edges *edges)
{
	struct deferred_exit deferred;
	bool is_cheap = exits->flow && exits_find_deferred(binary, exits->flow, &deferred) &&
			deferred.results[2] == deferred.results[1] + sizeof(u64) &&
			go_functions_each(binary, begins_at, &deferred.code) > 0;
	int err = 0;

	if (is_cheap) {
		struct pick pick = pick_at(exits, &deferred.site);

		pick.spec.fetch_count = 2; /* the count, and the two words of the error */
		pick.spec.fetches[0].operand.offset = deferred.results[0];
		pick.spec.fetches[1].operand.offset = deferred.results[1];
		err = vec_push(&exits->picks, pick);
	}
	vec_for_each(end, &edges->returns) {
		if (!err &&
		    !(is_cheap && exits_deferred_covers(exits->flow, &deferred, end->address)))
			err = vec_push(&exits->picks,
				       pick_at(exits, &(struct cheap_exit){ end->address }));
	}
	return err;
}

static int add_returns(struct picker *picker, const struct hook *hook,
		       const struct wanted_function *function, const struct function_edges *edges,
		       u64 entry)
{
	/* A handshake is too long to be worth the search. */
	struct flow *flow = hook->role == TLS_AT_HANDSHAKE ?
				    NULL :
				    flow_read(picker->binary, function->address, function->size);
	struct exits exits = { { .program = "on_site", .label = hook->name }, flow, entry };
	int err;

	exits.model.spec.role = hook->role == TLS_AT_ERROR_CODE ? hook->role : TLS_AT_RETURN;
	exits.model.spec.tag = tag_of(picker, hook->style);
	err = hook->style == TLS_GO ? add_go_returns(&exits, picker->binary, edges) :
				      add_c_returns(&exits, edges);
	vec_for_each(pick, &exits.picks) {
		picker->notes_thread |= hook->role == TLS_AT_ERROR_CODE && !pick->spec.fetch_count;
		err = err ?: site_add(picker->producer, picker->binary, pick);
	}
	vec_for_each(end, &edges->returns) {
		if (is_probed(&exits, end->address))
			log_debug("%s in %s has a slow probe, on its return at %#llx", hook->name,
				  picker->binary->path, end->address);
	}
	vec_free(&exits.picks);
	free(flow);
	return err;
}

static int add_hook(struct picker *picker, const struct hook *hook,
		    const struct wanted_function *function)
{
	struct binary *binary = picker->binary;
	bool is_paired = hook->role == TLS_AT_READ || hook->role == TLS_AT_WRITE ||
			 hook->role == TLS_AT_HANDSHAKE;
	bool has_entry = hook->role != TLS_AT_ERROR_CODE, has_returns = is_paired || !has_entry;
	/* Nothing is missed if the return of a handshake is not seen. */
	bool needs_returns = has_returns && hook->role != TLS_AT_HANDSHAKE;
	struct pick entry = { .program = "on_site", .label = hook->name };
	struct function_edges edges;
	int err = call_find_edges(binary, function, hook->name, needs_returns, &edges);

	entry.spec = (struct site_spec){ .role = hook->role, .tag = tag_of(picker, hook->style) };
	entry.address = edges.entry;
	if (picker->with_stacks && hook->role == TLS_AT_WRITE)
		entry.program = "on_write_with_stack";
	if (!err && hook->style == TLS_GO)
		move_to_stack_check(binary, function->address, &entry);
	else if (!err && is_paired)
		move_to_cheap_site(binary, edges.first_target, &entry);
	if (!err && has_returns)
		err = add_returns(picker, hook, function, &edges, has_entry ? entry.address : 0);
	if (!err && has_entry)
		err = site_add(picker->producer, binary, &entry);
	vec_free(&edges.returns);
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
static int add_bio_call(const struct picker *picker, struct code *code, u64 method_at, u64 wrapper,
			enum tls_role role, enum tls_style style)
{
	struct pick pick = { .program = "on_site",
			     .label = "BIO_f_ssl",
			     .spec = { role, tag_of(picker, style) } };
	u64 method = binary_read_pointer(picker->binary, method_at);
	struct instruction call;
	int err;

	if (!find_call(code, wrapper, 0, &call) || !find_call(code, method, call.target, &call))
		return 0;
	pick.address = call.address;
	err = site_add(picker->producer, picker->binary, &pick);
	pick.address = call.next;
	pick.spec.role = TLS_AT_RETURN;
	return err ?: site_add(picker->producer, picker->binary, &pick);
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
static int add_bio_filter(const struct picker *picker, const struct wanted_function *functions)
{
	u64 write_ex2 = address_of(functions, "SSL_write_ex2"), methods;
	struct code *code;
	int err = code_open(picker->binary, &code);

	if (err)
		return err;
	methods = find_bio_methods(code, address_of(functions, "BIO_f_ssl"));
	if (methods)
		err = add_bio_call(picker, code, methods + BIO_METHOD_READ_AT,
				   address_of(functions, "SSL_read_ex"), TLS_AT_READ, TLS_EX);
	if (methods && !err)
		err = add_bio_call(picker, code, methods + BIO_METHOD_WRITE_AT,
				   write_ex2 ?: address_of(functions, "SSL_write_ex"), TLS_AT_WRITE,
				   write_ex2 ? TLS_EX2 : TLS_EX);
	code_close(code);
	return err;
}

int tls_sites_pick(struct producer *producer, struct binary *binary, bool with_stacks)
{
	struct wanted_function functions[ARRAY_SIZE(hooks) + 1] = {};
	struct picker picker = { producer, binary, with_stacks };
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
			err = add_hook(&picker, &hooks[i], &functions[i]);
	}
	return err ?: functions[count].address ? add_bio_filter(&picker, functions) : 0;
}
