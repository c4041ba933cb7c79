// SPDX-License-Identifier: MIT
/* Finds a function's entry and its return instructions by disassembling it. */
#include "probe/function.h"

#include "probe/code.h"
#include "probe/golang.h"
#include "util/map.h"

#define INSTRUCTIONS_MAX (1 << 18)
#define STACK_CHECK_MAX 8 /* instructions */

struct path {
	u64 address;
	bool is_past_call; /* which may never return, so that this may be another function's code */
};

struct walk {
	struct code *code;
	const struct binary *binary;
	u64 start, end;
	struct map seen; /* addresses of instructions outside the function itself */
	VEC(struct path) pending;
	bool is_past_call; /* on the path that is being followed */
	struct function_edges *edges;
};

static bool is_inside(const struct walk *walk, u64 address)
{
	return address >= walk->start && address < walk->end;
}

static int fail_decode(const struct walk *walk, u64 address)
{
	return fail(ENOEXEC,
		    "the code at 0x%llx in %s cannot be decoded; choose a function that calls it",
		    address, walk->binary->path);
}

static int record_instruction(struct walk *walk, const struct instruction *instruction)
{
	bool jumps =
		instruction->kind == INSTRUCTION_JUMP || instruction->kind == INSTRUCTION_BRANCH;

	if (instruction->kind == INSTRUCTION_RETURN) {
		if (walk->edges->returns.len == FUNCTION_RETURNS_MAX)
			return fail(E2BIG,
				    "a function in %s returns in over %d places; choose another",
				    walk->binary->path, FUNCTION_RETURNS_MAX);
		return vec_push(&walk->edges->returns,
				(struct function_return){ instruction->address,
							  !is_inside(walk, instruction->address) });
	}
	/* A PLT stub jumps through a GOT slot on x86, and through x17 on arm64. */
	if (jumps && (instruction->slot || streq(instruction->operands, "x17")))
		walk->edges->can_escape = true;
	if (!jumps || !instruction->target)
		return 0;
	if (instruction->target >= walk->edges->entry && !walk->is_past_call)
		walk->edges->first_target = min(walk->edges->first_target, instruction->target);
	if (is_inside(walk, instruction->target))
		return 0;
	return vec_push(&walk->pending, (struct path){ instruction->target, walk->is_past_call });
}

/* Decodes the function's body in address order, which also reaches the cases of a switch. */
static int sweep(struct walk *walk)
{
	struct instruction instruction;
	int err = 0;

	for (u64 at = walk->start; !err && at < walk->end; at = instruction.next) {
		if (!code_decode(walk->code, at, &instruction))
			return fail_decode(walk, at);
		err = record_instruction(walk, &instruction);
	}
	return err;
}

/* Cold parts and the targets of tail calls have no known size, so follow their control flow. */
static int follow(struct walk *walk, struct path path)
{
	struct instruction instruction = {};
	int err = 0;

	walk->is_past_call = path.is_past_call;
	for (u64 at = path.address; !err && instruction.kind < INSTRUCTION_JUMP;
	     at = instruction.next) {
		if (is_inside(walk, at) || map_find(&walk->seen, &at, sizeof(at)))
			break;
		if (walk->seen.len == INSTRUCTIONS_MAX ||
		    !code_decode(walk->code, at, &instruction)) {
			walk->edges->can_escape = true;
			break;
		}
		err = map_add(&walk->seen, &at, sizeof(at), 0) ?
			      record_instruction(walk, &instruction) :
			      fail_memory();
		/* Without a size, the function's own body is followed too. */
		walk->is_past_call |=
			instruction.kind == INSTRUCTION_CALL && walk->end > walk->start;
	}
	return err;
}

/* Finds the branch of Go's prologue, which follows a read of the goroutine's stack guard. */
static bool find_stack_check(struct code *code, u64 start, struct instruction *instruction)
{
	bool read_guard = false;

	instruction->next = start;
	for (int i = 0; i < STACK_CHECK_MAX && code_decode(code, instruction->next, instruction);
	     i++) {
		if (read_guard && instruction->kind == INSTRUCTION_BRANCH)
			return true;
		if (instruction->kind != INSTRUCTION_PLAIN &&
		    instruction->kind != INSTRUCTION_BRANCH)
			break;
		read_guard |= strstr(instruction->operands, "[r14 + 0x1") ||
			      strstr(instruction->operands, "[x28, #0x1");
	}
	return false;
}

u64 go_stack_check(const struct binary *binary, u64 address)
{
	struct instruction branch;
	struct code *code = NULL;

	if (!code_open(binary, &code) && find_stack_check(code, address, &branch))
		address = branch.address;
	code_close(code);
	return address;
}

int function_find_edges(struct binary *binary, u64 address, u64 size, struct function_edges *edges)
{
	struct walk walk = {
		.binary = binary, .start = address, .end = address + size, .edges = edges
	};
	int err = code_open(binary, &walk.code);
	struct instruction check;

	*edges = (struct function_edges){ .entry = address, .first_target = ~0ULL };
	if (!err && size > 16ULL * INSTRUCTIONS_MAX)
		err = fail(E2BIG, "a function in %s is over %d MB long; choose another",
			   binary->path, INSTRUCTIONS_MAX >> 16);
	if (!err && is_go(binary) && find_stack_check(walk.code, address, &check))
		edges->entry = check.next;
	err = err ?: size ? sweep(&walk) : vec_push(&walk.pending, (struct path){ address });
	while (!err && walk.pending.len)
		err = follow(&walk, walk.pending.items[--walk.pending.len]);
	code_close(walk.code);
	map_free(&walk.seen);
	vec_free(&walk.pending);
	return err;
}
