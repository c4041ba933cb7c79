// SPDX-License-Identifier: MIT
/* Steps out of YJIT's code, and recognises the first function of a Ruby thread. */
#include "runtime/ruby/steps.h"

#include "bpf/runtime/ruby_layout.h"
#include "stack/native.h"

/* YJIT keeps the execution context in a callee-saved register: r12, or x20 on arm64. */
#define CONTEXT_REGISTER (HAS_LINK_REGISTER ? 20 : 12)
#define YJIT_FRAME_WORDS_MAX 32
#define VM_STACK_DISTANCE_MAX 256 /* from the stack pointer of the function that allocated it */

static u64 context_word(const struct sample *sample, int word)
{
	return sample->script_count ? sample->script[0].words[word] : 0;
}

bool ruby_is_yjit(const struct native_frame *native)
{
	const struct cursor *cursor = native->cursor;
	u64 context = context_word(cursor->sample, RUBY_CONTEXT);

	/* The register is not set yet in the first instructions, and restored in the last. */
	return !native->region && context &&
	       (cursor->is_exact || !(cursor->known >> CONTEXT_REGISTER & 1) ||
		cursor->registers[CONTEXT_REGISTER] == context);
}

/* Whether @address is in Ruby's file, just after an x86 call, direct or through a register. */
static bool is_return_into_ruby(const struct runtime_walk *walk, u64 address)
{
	u8 code[6];
	u64 offset;

	address -= walk->bias;
	if (!binary_offset(walk->binary, address, PF_X, &offset) ||
	    !binary_read(walk->binary, address - sizeof(code), code, sizeof(code)))
		return false;
	return code[1] == 0xe8 || (code[4] == 0xff && (code[5] & 0xf8) == 0xd0) ||
	       (code[3] == 0xff && (code[4] & 0xf8) == 0x50) ||
	       (code[0] == 0xff && (code[1] & 0xf8) == 0x90);
}

/*
 * On x86 YJIT has no frame pointer. Its methods call each other by jumps, in one native frame that
 * holds only saved registers, so the first return address above the stack pointer is the caller's.
 */
static enum step step_out_of_yjit(const struct runtime_walk *walk, struct cursor *cursor)
{
	const struct sample *sample = cursor->sample;
	u64 at = cursor->registers[DWARF_SP], word;

	for (int i = 0; i < YJIT_FRAME_WORDS_MAX; i++, at += sizeof(word)) {
		u64 offset = at - sample->registers[REGISTER_SP];

		if (offset >= sample->size || sample->size - offset < sizeof(word))
			break;
		memcpy(&word, sample->stack + offset, sizeof(word));
		if (!is_return_into_ruby(walk, word))
			continue;
		/* --yjit-perf gives it a frame pointer. */
		if (cursor->registers[DWARF_FP] == at - sizeof(word))
			return step_by_frame_pointer(cursor);
		cursor->ip = word;
		cursor->is_exact = false;
		cursor->registers[DWARF_SP] = at + sizeof(word);
		cursor->known &= 1ULL << DWARF_FP | 1ULL << DWARF_SP;
		return STEP_DONE;
	}
	return STEP_FAILED;
}

/*
 * A thread's first function in Ruby allocates the VM stack, a megabyte, on the native stack. No
 * sample reaches past that, but only libc's start of a thread is there, so it counts as the root.
 */
static bool step_near_vm_stack(const struct native_frame *native, struct cursor *cursor,
			       enum step *result)
{
	u64 vm_stack = context_word(cursor->sample, RUBY_VM_STACK);
	Dwarf_Frame *rules;

	if (vm_stack - cursor->registers[DWARF_SP] > VM_STACK_DISTANCE_MAX ||
	    !(rules = native_cfi(native->binary, native->address)))
		return false;
	*result = step_by_cfi(cursor, rules);
	if (*result == STEP_FAILED || cursor->registers[DWARF_SP] > vm_stack)
		*result = STEP_AT_ROOT;
	free(rules);
	return true;
}

bool ruby_step_out(struct runtime_walk *walk, const struct native_frame *native,
		   struct cursor *cursor, enum step *result)
{
	if (HAS_LINK_REGISTER || !ruby_is_yjit(native))
		return native->binary == walk->binary && step_near_vm_stack(native, cursor, result);
	*result = step_out_of_yjit(walk, cursor);
	return true;
}
