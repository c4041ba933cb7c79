// SPDX-License-Identifier: MIT
/* Decodes a function along its jumps, and searches it backwards. Operands are in Intel's syntax. */
#include "probe/flow.h"

#include <stdarg.h>
#include <stdio.h>

#include "bpf/include/branch.h"

/* Whether the first @len bytes of @word stand between two spaces in @words. */
static bool is_among(const char *word, size_t len, const char *words)
{
	for (const char *at = words; len && (at = memmem(at, strlen(at), word, len)); at++) {
		if (at > words && at[-1] == ' ' && at[len] == ' ')
			return true;
	}
	return false;
}

static bool has_mnemonic(const struct flow_step *step, const char *mnemonics)
{
	return is_among(step->mnemonic, strlen(step->mnemonic), mnemonics);
}

static bool first_operand_is(const struct flow_step *step, enum x86_register reg)
{
	static const char *const names[X86_SP + 1] = {
		[X86_AX] = " rax eax ax al ah ",    [X86_BX] = " rbx ebx bx bl bh ",
		[X86_CX] = " rcx ecx cx cl ch ",    [X86_DX] = " rdx edx dx dl dh ",
		[X86_SI] = " rsi esi si sil ",	    [X86_DI] = " rdi edi di dil ",
		[X86_BP] = " rbp ebp bp bpl ",	    [X86_SP] = " rsp esp sp spl ",
		[X86_R8] = " r8 r8d r8w r8b ",	    [X86_R9] = " r9 r9d r9w r9b ",
		[X86_R10] = " r10 r10d r10w r10b ", [X86_R11] = " r11 r11d r11w r11b ",
		[X86_R12] = " r12 r12d r12w r12b ", [X86_R13] = " r13 r13d r13w r13b ",
		[X86_R14] = " r14 r14d r14w r14b ", [X86_R15] = " r15 r15d r15w r15b ",
	};

	return is_among(step->operands, strcspn(step->operands, ","), names[reg]);
}

static bool only_reads(const struct flow_step *step)
{
	return step->mnemonic[0] == 'j' || has_mnemonic(step, " cmp test nop endbr64 ");
}

static bool writes_first_operand(const struct flow_step *step)
{
	return has_mnemonic(step, " mov movabs movzx movsx movsxd movups movaps lea pop add sub and"
				  " or xor pxor shl shr sar ") ||
	       starts_with(step->mnemonic, "cmov") || starts_with(step->mnemonic, "set");
}

bool step_may_write(const struct flow_step *step, enum x86_register reg)
{
	if (step->kind == INSTRUCTION_CALL)
		return reg > X86_BX && reg != X86_SP;
	if (has_mnemonic(step, " push pop ") && reg == X86_SP)
		return true;
	if (only_reads(step) || streq(step->mnemonic, "push"))
		return false;
	return !writes_first_operand(step) || first_operand_is(step, reg);
}

bool step_may_store(const struct flow_step *step)
{
	return !only_reads(step) && (!writes_first_operand(step) ||
				     memchr(step->operands, '[', strcspn(step->operands, ",")));
}

bool step_track_frame(const struct flow_step *step, s64 *frame)
{
	s64 sign = has_mnemonic(step, " sub push ") ? 1 : -1;
	char *end;

	if (!step_may_write(step, X86_SP))
		return true;
	if (has_mnemonic(step, " push pop ")) {
		*frame += sign * 8;
		return step->operands[0] == 'r' && !first_operand_is(step, X86_SP) &&
		       !strchr(step->operands, 'w');
	}
	if (!has_mnemonic(step, " add sub ") || strncmp(step->operands, "rsp, ", 5) != 0)
		return false;
	*frame += sign * (s32)strtoll(step->operands + 5, &end, 0);
	return !*end;
}

bool step_is(const struct flow_step *step, const char *mnemonic, const char *operands, ...)
{
	char text[sizeof(step->operands)];
	va_list arguments;

	if (!streq(step->mnemonic, mnemonic))
		return false;
	va_start(arguments, operands);
	vsnprintf(text, sizeof(text), operands, arguments);
	va_end(arguments);
	return streq(step->operands, text);
}

const struct flow_step *step_next_way_in(const struct flow_step *step, const struct flow_step *way)
{
	if (!way)
		return step->previous ?: step->jump;
	return way == step->previous ? step->jump : way->next_jump;
}

u16 branch_taken_with(const char *mnemonic)
{
	static const struct {
		const char *name, *opposite;
		u16 condition;
	} branches[] = {
		{ "je", "jne", WHEN_ZERO },
		{ "js", "jns", WHEN_SIGN },
		{ "jb", "jae", WHEN_CARRY },
		{ "jbe", "ja", WHEN_CARRY | WHEN_ZERO },
		{ "jl", "jge", WHEN_SIGN ^ WHEN_OVERFLOW },
		{ "jle", "jg", (WHEN_SIGN ^ WHEN_OVERFLOW) | WHEN_ZERO },
	};

	array_for_each(branch, branches) {
		if (streq(mnemonic, branch->name))
			return branch->condition;
		if (streq(mnemonic, branch->opposite))
			return ~branch->condition;
	}
	return 0;
}

const struct flow_step *flow_step_at(const struct flow *flow, u64 address)
{
	flow_for_each(step, flow) {
		if (step->address == address)
			return step;
	}
	return NULL;
}

static bool add_step(struct flow *flow, struct code *code, u64 address)
{
	struct instruction decoded;
	struct flow_step *step;

	if (flow_step_at(flow, address))
		return true;
	if (flow->count == FLOW_STEPS_MAX || !code_decode(code, address, &decoded))
		return false;
	step = &flow->steps[flow->count++];
	*step = (struct flow_step){ decoded.kind, address, decoded.next, decoded.target,
				    decoded.slot };
	snprintf(step->mnemonic, sizeof(step->mnemonic), "%s", decoded.mnemonic);
	snprintf(step->operands, sizeof(step->operands), "%s", decoded.operands);
	return true;
}

static int by_address(const void *a, const void *b)
{
	u64 first = ((const struct flow_step *)a)->address,
	    second = ((const struct flow_step *)b)->address;

	return (first > second) - (first < second);
}

/* Code that follows a call which never returns may be no code at all. Overlaps show that. */
static bool link_steps(struct flow *flow)
{
	int returns = 0;

	qsort(flow->steps, flow->count, sizeof(*flow->steps), by_address);
	for (size_t i = 0; i < flow->count; i++) {
		struct flow_step *step = &flow->steps[i];

		if (i && step[-1].next > step->address)
			return false;
		if (i && step[-1].next == step->address && step[-1].kind < INSTRUCTION_JUMP)
			step->previous = step - 1;
		/* A branch to the next instruction counts once, as falling through. */
		if (step->kind == INSTRUCTION_JUMP ||
		    (step->kind == INSTRUCTION_BRANCH && step->target != step->next)) {
			struct flow_step *target =
				(struct flow_step *)flow_step_at(flow, step->target);

			step->next_jump = target->jump;
			target->jump = step;
		}
		returns += step->kind == INSTRUCTION_RETURN;
	}
	return returns <= FLOW_RETURNS_MAX;
}

struct flow *flow_read(const struct binary *binary, u64 address, u64 size)
{
	struct flow *flow = calloc(1, sizeof(*flow));
	struct code *code = NULL;
	bool is_known = flow && binary->header.e_machine == EM_X86_64 &&
			!code_open(binary, &code) && add_step(flow, code, address);

	for (size_t i = 0; is_known && i < flow->count; i++) {
		const struct flow_step *step = &flow->steps[i];

		/* A call that ends the function never returns. */
		if (step->kind < INSTRUCTION_JUMP &&
		    (step->kind != INSTRUCTION_CALL || step->next != address + size))
			is_known = add_step(flow, code, step->next);
		if (step->kind == INSTRUCTION_JUMP || step->kind == INSTRUCTION_BRANCH)
			is_known = is_known && step->target && add_step(flow, code, step->target);
	}
	code_close(code);
	if (!is_known || !link_steps(flow)) {
		free(flow);
		return NULL;
	}
	flow->entry = address;
	return flow;
}

/* Marks all that can run before @step, but not past a write of @reg, unless that is NO_REGISTER. */
static void mark_earlier(const struct flow *flow, const struct flow_step *step, int reg,
			 bool *marks)
{
	for (const struct flow_step *way = NULL; (way = step_next_way_in(step, way));) {
		if (marks[way - flow->steps])
			continue;
		marks[way - flow->steps] = true;
		if (reg == NO_REGISTER || !step_may_write(way, reg))
			mark_earlier(flow, way, reg, marks);
	}
}

bool flow_is_in_loop(const struct flow *flow, const struct flow_step *step)
{
	bool marks[FLOW_STEPS_MAX] = {};

	mark_earlier(flow, step, NO_REGISTER, marks);
	return marks[step - flow->steps];
}

bool flow_all_writers(const struct flow *flow, const struct flow_step *step, enum x86_register reg,
		      bool (*test)(const struct flow *, const struct flow_step *,
				   const void *context),
		      const void *context)
{
	bool marks[FLOW_STEPS_MAX] = {}, reaches_entry = step->address == flow->entry;

	mark_earlier(flow, step, reg, marks);
	flow_for_each(earlier, flow) {
		if (!marks[earlier - flow->steps])
			continue;
		if (!step_may_write(earlier, reg))
			reaches_entry |= earlier->address == flow->entry;
		else if (!test(flow, earlier, context))
			return false;
	}
	return !reaches_entry || test(flow, NULL, context);
}
