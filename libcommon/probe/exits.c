// SPDX-License-Identifier: MIT
/* Searches backwards from a function's returns for instructions that the kernel emulates. */
#include "probe/exits.h"

#define TAIL_MAX 32 /* instructions between a site and its return */
#define FRAME_MAX 4088

static bool loads_unwanted(const struct flow *flow __maybe_unused, const struct flow_step *step,
			   const void *unwanted)
{
	unsigned long value = 0;
	char *end;

	if (!step)
		return false;
	if (!step_is(step, "xor", "eax, eax")) {
		if (!streq(step->mnemonic, "mov") || strncmp(step->operands, "eax, ", 5) != 0)
			return false;
		value = strtoul(step->operands + 5, &end, 0);
		if (*end || value >= 64)
			return false;
	}
	return *(const u64 *)unwanted >> value & 1;
}

/* For the way from @jump to @to. */
static bool add_exit(const struct flow *flow, const struct flow_step *jump, u64 to, s64 frame,
		     struct cheap_exits *exits)
{
	u16 taken = branch_taken_with(jump->mnemonic);

	if (exits->len == EXITS_MAX || frame < 0 || frame > FRAME_MAX ||
	    !(taken || streq(jump->mnemonic, "jmp")) || jump->target == jump->next ||
	    flow_is_in_loop(flow, jump))
		return false;
	exits->items[exits->len++] =
		(struct cheap_exit){ jump->address, frame,
				     taken && jump->target == to ? ~taken : taken };
	return true;
}

bool exits_find_branches(const struct flow *flow, u64 ret, u64 unwanted, struct cheap_exits *exits)
{
	const struct flow_step *at = flow_step_at(flow, ret);
	s64 taken = 0; /* by the instructions from @at on; negative, since they free the frame */

	exits->len = 0;
	if (!at || at->operands[0])
		return false;
	for (int i = 0; i < TAIL_MAX && at->address != flow->entry; i++) {
		const struct flow_step *plain = NULL;

		for (const struct flow_step *way = NULL; (way = step_next_way_in(at, way));) {
			if (way->kind < INSTRUCTION_BRANCH)
				plain = way;
			else if (!flow_all_writers(flow, way, X86_AX, loads_unwanted, &unwanted) &&
				 !add_exit(flow, way, at->address, -taken, exits))
				return false;
		}
		if (!plain || loads_unwanted(flow, plain, &unwanted))
			return true;
		/* A store may be of the count that the function returns through a pointer. */
		if (step_may_write(plain, X86_AX) || step_may_store(plain) ||
		    !step_track_frame(plain, &taken))
			return false;
		at = plain;
	}
	return false;
}

static bool is_entry(const struct flow *flow __maybe_unused, const struct flow_step *step,
		     const void *context __maybe_unused)
{
	return !step;
}

static bool copies_first_argument(const struct flow *flow, const struct flow_step *step,
				  const void *name)
{
	return step && step_is(step, "mov", "%s, rdi", (const char *)name) &&
	       flow_all_writers(flow, step, X86_DI, is_entry, NULL);
}

u8 exits_find_first_argument(const struct flow *flow, u64 address)
{
	static const char *const saved[] = {
		[X86_R15] = "r15", [X86_R14] = "r14", [X86_R13] = "r13",
		[X86_R12] = "r12", [X86_BP] = "rbp",  [X86_BX] = "rbx"
	};
	const struct flow_step *step = flow_step_at(flow, address);

	for (size_t reg = 0; step && reg < ARRAY_SIZE(saved); reg++) {
		if (flow_all_writers(flow, step, reg, copies_first_argument, saved[reg]))
			return reg;
	}
	return NO_REGISTER;
}

/* The instruction that runs before @step, if there is only one. Padding is passed over. */
static const struct flow_step *only_previous(const struct flow_step *step)
{
	for (; step && step->previous && !step->jump; step = step->previous) {
		if (!streq(step->previous->mnemonic, "nop"))
			return step->previous;
	}
	return NULL;
}

/* The offset in an operand "[rsp + N]" of @step, or 0. */
static u32 stack_offset(const struct flow_step *step)
{
	const char *operand = step ? strstr(step->operands, "[rsp + ") : NULL;
	char *end = NULL;
	unsigned long offset = operand ? strtoul(operand + strlen("[rsp + "), &end, 0) : 0;

	return offset && offset <= FRAME_MAX && *end == ']' ? offset : 0;
}

/* The offset from which @step loads the register, or 0. */
static u32 loaded_from(const struct flow_step *step, const char *name)
{
	u32 offset = stack_offset(step);

	return offset && step_is(step, "mov", "%s, qword ptr [rsp + %#x]", name, offset) ? offset :
											   0;
}

/*
 * Matches the end of a function that has deferred a call. The offsets are from its own stack
 * pointer.
 *
 *	mov rdx, [rsp + closure]; mov rax, [rdx]; call rax
 *	mov rax, [rsp + result]; mov rbx, [rsp + result]; mov rcx, [rsp + result]
 *	(the frame is freed); ret
 */
static bool read_go_return(const struct flow_step *step, struct deferred_exit *exit)
{
	static const char *const results[GO_RESULTS] = { "rax", "rbx", "rcx" };
	s64 taken = 0;

	*exit = (struct deferred_exit){};
	if (!step || step->kind != INSTRUCTION_RETURN)
		return false;
	while ((step = only_previous(step)) &&
	       (step_may_write(step, X86_SP) || step_may_write(step, X86_BP))) {
		if (!step_track_frame(step, &taken) || taken > 0 || taken < -FRAME_MAX)
			return false;
	}
	exit->site.frame = -taken;
	for (int i = GO_RESULTS - 1; i >= 0; i--, step = only_previous(step)) {
		exit->results[i] = loaded_from(step, results[i]);
		if (!exit->results[i])
			return false;
	}
	if (!step || step->kind != INSTRUCTION_CALL || !only_previous(step) ||
	    !step_is(only_previous(step), "mov", "%s, qword ptr [rdx]", step->operands))
		return false;
	exit->closure = loaded_from(only_previous(only_previous(step)), "rdx");
	return exit->closure;
}

/* The `lea` whose result is stored at @offset in the frame, if there is just one. */
static const struct flow_step *find_stored_address(const struct flow *flow, u32 offset)
{
	const struct flow_step *found = NULL;

	flow_for_each(step, flow) {
		const struct flow_step *lea =
			stack_offset(step) == offset ? only_previous(step) : NULL;

		if (!lea || !streq(lea->mnemonic, "lea") ||
		    !step_is(step, "mov", "qword ptr [rsp + %#x], %.*s", offset,
			     (int)strcspn(lea->operands, ","), lea->operands))
			continue;
		if (found)
			return NULL;
		found = lea;
	}
	return found;
}

/* Each call of the closure must be followed by the same loads, of results that it cannot reach. */
static bool are_results_final(const struct flow *flow, const struct deferred_exit *exit)
{
	struct deferred_exit other;
	int unmatched = 0;

	flow_for_each(step, flow) {
		unmatched += loaded_from(step, "rdx") == exit->closure;
		unmatched -= read_go_return(step, &other) && other.closure == exit->closure &&
			     other.site.frame == exit->site.frame &&
			     !memcmp(other.results, exit->results, sizeof(other.results));
		array_for_each(result, exit->results) {
			if (streq(step->mnemonic, "lea") && stack_offset(step) == *result)
				return false;
		}
	}
	return !unmatched;
}

/* Moves @exit from the function's frame to the first emulated instruction of its closure. */
static bool enter_closure(const struct flow *closure, struct deferred_exit *exit)
{
	const struct flow_step *step = flow_step_at(closure, closure->entry);
	s64 taken = sizeof(u64); /* the return address */

	for (; step && !step->target && !step_is(step, "push", "rbp");
	     step = flow_step_at(closure, step->next)) {
		if (step->kind != INSTRUCTION_PLAIN || !step_track_frame(step, &taken) || taken < 0)
			return false;
	}
	if (!step || exit->site.frame + taken > FRAME_MAX)
		return false;
	exit->code = closure->entry;
	exit->site.address = step->address;
	exit->site.frame += taken;
	array_for_each(result, exit->results)
		*result += taken;
	return true;
}

bool exits_find_deferred(const struct binary *binary, const struct flow *flow,
			 struct deferred_exit *exit)
{
	flow_for_each(step, flow) {
		const struct flow_step *lea;
		struct flow *closure;
		bool is_found;

		if (!read_go_return(step, exit))
			continue;
		/* The closure is in the frame too, and begins with the address of its code. */
		lea = find_stored_address(flow, exit->closure);
		lea = stack_offset(lea) ? find_stored_address(flow, stack_offset(lea)) : NULL;
		if (!lea || !lea->slot || !are_results_final(flow, exit))
			return false;
		closure = flow_read(binary, lea->slot, 0);
		is_found = closure && enter_closure(closure, exit);
		free(closure);
		return is_found;
	}
	return false;
}

bool exits_deferred_covers(const struct flow *flow, const struct deferred_exit *exit, u64 ret)
{
	struct deferred_exit its;

	return read_go_return(flow_step_at(flow, ret), &its) && its.closure == exit->closure;
}
