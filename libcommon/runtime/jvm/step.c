// SPDX-License-Identifier: MIT
/*
 * An interpreted frame has a frame pointer, and a compiled one has a fixed size. That is all there
 * is to a frame that has made a call. The innermost frame may be half built or half gone, or belong
 * to a stub of no fixed shape, so the return address that is found for it is checked before use.
 */
#include "runtime/jvm/step.h"

#include "runtime/jvm/machine.h"
#include "runtime/jvm/method.h"

#define WORD sizeof(u64)
#define STUB_WORDS_SEARCHED 64
#define MONITORENTER 0xc2 /* the bytecode */
#define ROUTINE_FRAME_MAX 4096
#define CALLER_SP_DISTANCE_MAX (64 << 10) /* the callee's local variables lie in between */

/* 0 if it is not in the sample. */
static u64 stack_word(const struct cursor *cursor, u64 address)
{
	u64 word;

	return cursor_read(cursor, address, &word) ? word : 0;
}

static bool move_to(struct cursor *cursor, u64 ip, u64 sp, u64 fp)
{
	if (!ip || sp < cursor->registers[DWARF_SP])
		return false;
	cursor->ip = cursor_strip_signature(ip);
	cursor->is_exact = false;
	cursor->registers[DWARF_SP] = sp;
	cursor->registers[DWARF_FP] = fp;
	cursor->known = 1ULL << DWARF_SP | 1ULL << DWARF_FP;
	return true;
}

/* Leaves a frame that ends at @end with the caller's frame pointer and the return address. */
static bool pop_frame(struct cursor *cursor, u64 end)
{
	return move_to(cursor, stack_word(cursor, end - WORD), end,
		       stack_word(cursor, end - 2 * WORD));
}

/* Whether generated code that has made a call could be at @ip, with that stack pointer. */
static bool is_caller(struct jvm *jvm, const struct cursor *cursor, u64 ip, u64 sp)
{
	const struct jvm_site *site = jvm_site_at(jvm, cursor_strip_signature(ip));
	u64 target, next;

	if (!site || site->code == JVM_INTERPRETER)
		return site;
	if (!site->is_deoptimized && !jvm_follows_call(jvm, cursor_strip_signature(ip), &target))
		return false;
	return site->code != JVM_COMPILED ||
	       !cursor_read(cursor, sp + site->frame_size - WORD, &next) ||
	       jvm_heap_of(jvm, cursor_strip_signature(next));
}

/* The JVM's C++ calls a few routines, always through a pointer. */
static bool is_native_caller(struct jvm *jvm, u64 ip)
{
	u64 target;

	ip = cursor_strip_signature(ip);
	return !jvm_heap_of(jvm, ip) && jvm_follows_call(jvm, ip, &target) && !target;
}

/* Returns to @ip, if that is plausible, from code that has not changed the frame pointer. */
static bool try_return(struct jvm *jvm, struct cursor *cursor, u64 ip, u64 sp)
{
	return is_caller(jvm, cursor, ip, sp) &&
	       move_to(cursor, ip, sp, cursor->registers[DWARF_FP]);
}

static bool try_pop_frame(struct jvm *jvm, struct cursor *cursor, u64 end)
{
	return is_caller(jvm, cursor, stack_word(cursor, end - WORD), end) &&
	       pop_frame(cursor, end);
}

/* For code that has pushed nothing, or only the frame pointer. */
static bool leave_frameless(struct jvm *jvm, struct cursor *cursor)
{
	u64 sp = cursor->registers[DWARF_SP], ip;

	return (cursor_leaf_return(cursor, &ip) &&
		try_return(jvm, cursor, ip, HAS_LINK_REGISTER ? sp : sp + WORD)) ||
	       try_pop_frame(jvm, cursor, sp + 2 * WORD);
}

/* Whether the x86-64 registers are set up for a call of an interpreted method. */
static bool is_entering(const struct cursor *cursor)
{
	return !HAS_LINK_REGISTER &&
	       cursor->registers[JVM_X86_CALLER_SP] - cursor->registers[DWARF_SP] <
		       CALLER_SP_DISTANCE_MAX;
}

static bool leave_entry(struct jvm *jvm, struct cursor *cursor)
{
	u64 sp = cursor->registers[JVM_X86_CALLER_SP];

	return try_return(jvm, cursor, stack_word(cursor, cursor->registers[DWARF_SP]), sp) ||
	       try_return(jvm, cursor, cursor->registers[JVM_X86_RETURN], sp);
}

static bool push_method(struct jvm *jvm, struct stack *stack, u64 method, u64 bytecode)
{
	const struct frame *frame = jvm_method_running(jvm, method, bytecode);

	if (frame)
		stack_push(stack, frame);
	return frame;
}

static bool step_interpreted(struct jvm *jvm, struct cursor *cursor, struct stack *stack)
{
	u64 fp = cursor->registers[DWARF_FP], method = stack_word(cursor, fp - JVM_METHOD_BELOW);
	u64 bytecode = cursor->registers[JVM_BYTECODE_REGISTER];

	/* The frame's copy of that register is updated only for calls. */
	if (!(cursor->known >> JVM_BYTECODE_REGISTER & 1) ||
	    !jvm_method_has_bytecode(jvm, method, bytecode)) {
		/* On arm64 nothing else shows that the frame pointer is this method's own. */
		if (HAS_LINK_REGISTER && cursor->is_exact)
			return false;
		bytecode = stack_word(cursor, fp - JVM_BYTECODE_BELOW);
	}
	/* The interpreter steps past this bytecode before it waits for the monitor. */
	if (stack->depth && stack->frames[stack->depth - 1]->kind != FRAME_JAVA &&
	    jvm_method_has_bytecode(jvm, method, bytecode - 1) &&
	    jvm_number(jvm, bytecode - 1, 1) == MONITORENTER)
		bytecode--;
	return fp > cursor->registers[DWARF_SP] && push_method(jvm, stack, method, bytecode) &&
	       move_to(cursor, stack_word(cursor, fp + WORD),
		       stack_word(cursor, fp - JVM_CALLER_SP_BELOW), stack_word(cursor, fp));
}

/* The interpreter may be between two frames. Its time then goes to the callee, if that is known. */
static bool step_x86_interpreter(struct jvm *jvm, struct cursor *cursor, struct stack *stack)
{
	const u64 *registers = cursor->registers;
	u64 sp = registers[DWARF_SP], fp = registers[DWARF_FP], method = registers[JVM_X86_METHOD];
	u64 returning_to = jvm_is_popping_return(jvm, cursor->ip) ? stack_word(cursor, sp) :
								    registers[JVM_X86_CALLER_SP];

	if (jvm_heap_of(jvm, returning_to) && try_return(jvm, cursor, returning_to, method))
		return true;
	if (fp - sp < JVM_FIXED_FRAME_SIZE) {
		u64 ip = stack_word(cursor, fp + WORD);

		sp = fp == sp ? registers[JVM_X86_CALLER_SP] :
				stack_word(cursor, fp - JVM_CALLER_SP_BELOW);
		push_method(jvm, stack, method, 0);
		return is_caller(jvm, cursor, ip, sp) &&
		       move_to(cursor, ip, sp, stack_word(cursor, fp));
	}
	if (is_entering(cursor) && leave_entry(jvm, cursor)) {
		push_method(jvm, stack, method, 0);
		return true;
	}
	return step_interpreted(jvm, cursor, stack);
}

static bool leave_fixed_frame(struct jvm *jvm, const struct jvm_site *site, struct cursor *cursor)
{
	u64 end = cursor->registers[DWARF_SP] + site->frame_size;

	if (!cursor->is_exact)
		return pop_frame(cursor, end);
	/* A method's own stubs pass a call on, or handle an exception within its frame. */
	if (site->code == JVM_COMPILED && cursor->ip >= site->stubs && leave_frameless(jvm, cursor))
		return true;
	switch (jvm_frame_state(jvm, site, cursor->ip)) {
	case JVM_FRAME_ABSENT:
		return leave_frameless(jvm, cursor);
	case JVM_FRAME_UNSAVED:
		return try_return(jvm, cursor,
				  HAS_LINK_REGISTER ? cursor->registers[DWARF_LINK] :
						      stack_word(cursor, end - WORD),
				  end);
	default:
		return try_pop_frame(jvm, cursor, end);
	}
}

/* Searches above the registers that a stub has pushed, for a call that leads to that very stub. */
static bool find_call_of(struct jvm *jvm, const struct jvm_site *site, struct cursor *cursor)
{
	u64 fp = cursor->registers[DWARF_FP], slot = cursor->registers[DWARF_SP], target;

	for (int i = 0; i < STUB_WORDS_SEARCHED; i++, slot += WORD) {
		u64 ip = stack_word(cursor, slot), end = slot + WORD;

		if (!jvm_heap_of(jvm, ip) || !jvm_follows_call(jvm, ip, &target) ||
		    target < site->start || target >= site->end)
			continue;
		/* The caller of C1's subtype check pushes two arguments. */
		if (!is_caller(jvm, cursor, ip, end))
			end += 2 * WORD;
		return is_caller(jvm, cursor, ip, end) &&
		       move_to(cursor, ip, end, fp == slot - WORD ? stack_word(cursor, fp) : fp);
	}
	return false;
}

/* An x86-64 adapter keeps the return address in a register while it makes room for arguments. */
static bool leave_x86_adapter(struct jvm *jvm, struct cursor *cursor)
{
	u64 sp = cursor->registers[DWARF_SP], held = cursor->registers[JVM_X86_RETURN];
	u64 saved_sp = cursor->registers[JVM_X86_CALLER_SP];

	if (held != stack_word(cursor, sp) && cursor->is_exact && leave_frameless(jvm, cursor))
		return true;
	if (is_entering(cursor) &&
	    (leave_entry(jvm, cursor) ||
	     try_return(jvm, cursor, stack_word(cursor, saved_sp), saved_sp + WORD)))
		return true;
	return cursor->is_exact &&
	       (leave_frameless(jvm, cursor) || try_return(jvm, cursor, held, sp));
}

static bool leave_stub(struct jvm *jvm, const struct jvm_site *site, struct cursor *cursor)
{
	u64 sp = cursor->registers[DWARF_SP], fp = cursor->registers[DWARF_FP], target, ip;

	if (site->code == JVM_CALL_STUB)
		return pop_frame(cursor, fp + 2 * WORD);
	if (site->code == JVM_CACHE_FLUSH)
		return cursor->is_exact && cursor_leaf_return(cursor, &ip) &&
		       move_to(cursor, ip, HAS_LINK_REGISTER ? sp : sp + WORD, fp);
	if (!cursor->is_exact && site->frame_size)
		return pop_frame(cursor, sp + site->frame_size);
	/* No call leads to the stub that stands for a virtual thread's frames on the heap. */
	if (!cursor->is_exact && !jvm_follows_call(jvm, cursor->ip, &target))
		return false;
	if (site->code == JVM_ADAPTER && !HAS_LINK_REGISTER)
		return leave_x86_adapter(jvm, cursor);
	if (cursor->is_exact && leave_frameless(jvm, cursor))
		return true;
	if (site->code == JVM_ROUTINE && fp - sp < ROUTINE_FRAME_MAX &&
	    (try_pop_frame(jvm, cursor, fp + 2 * WORD) ||
	     (is_native_caller(jvm, stack_word(cursor, fp + WORD)) && fp == sp &&
	      pop_frame(cursor, fp + 2 * WORD))))
		return true;
	return find_call_of(jvm, site, cursor) ||
	       (site->frame_size && leave_fixed_frame(jvm, site, cursor));
}

static bool step_site(struct jvm *jvm, struct cursor *cursor, struct stack *stack)
{
	const struct jvm_site *found = jvm_site_at(jvm, cursor->ip);
	struct jvm_site site; /* a copy, which outlives further lookups */

	if (found && found->is_deoptimized) {
		cursor->ip =
			stack_word(cursor, cursor->registers[DWARF_SP] + found->original_pc_offset);
		cursor->is_exact = false;
		found = jvm_site_at(jvm, cursor->ip);
	}
	if (!found)
		return false;
	site = *found;
	for (size_t i = 0; i < found->count; i++)
		stack_push(stack, found->frames[i]);
	if (site.code == JVM_INTERPRETER)
		return cursor->is_exact && !HAS_LINK_REGISTER ?
			       step_x86_interpreter(jvm, cursor, stack) :
			       step_interpreted(jvm, cursor, stack);
	if (site.code == JVM_COMPILED && site.frame_size)
		return leave_fixed_frame(jvm, &site, cursor);
	if (!leave_stub(jvm, &site, cursor))
		return false;
	cursor->is_exact = site.code == JVM_SAFEPOINT_STUB;
	return true;
}

bool jvm_step(struct jvm *jvm, struct cursor *cursor, struct stack *stack)
{
	size_t depth = stack->depth;
	bool has_caller = step_site(jvm, cursor, stack);

	if (stack->depth == depth)
		stack_push(stack, has_caller ? frame_get(jvm->frames, FRAME_JIT, "Interpreter") :
					       frame_get(jvm->frames, FRAME_UNKNOWN, "[Java]"));
	return has_caller;
}
