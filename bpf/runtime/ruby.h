/* SPDX-License-Identifier: MIT */
/*
 * The walker for CRuby. Each fiber has an *execution context*, with a VM stack whose end holds an
 * array of control frames. A thread-local variable points to the context that the thread runs.
 */
#pragma once

#include "bpf/runtime/ruby_layout.h"
#include "bpf/runtime/walk.h"

#define RUBY_TLS_WORDS_MAX 32
#define RUBY_STACK_WORDS_MAX (1 << 28)
#define RUBY_BLOCK_DEPTH_MAX 6

/* The types of internal objects, in their first word. */
#define RUBY_INTERNAL_TYPE 0xf01f
#define RUBY_SPECIAL_VARIABLES 0x201a /* such as $~; its second word is what it has replaced */
#define RUBY_METHOD_ENTRY 0x601a

/* In walk->state. */
enum {
	RUBY_NEXT_FRAME,
	RUBY_FRAMES_END,
};

static inline __attribute__((always_inline)) __u64 ruby_tls_block(const struct walk *walk)
{
	const struct ruby_tls *tls = &((const struct ruby_layout *)walk->layout)->tls;
	__u64 thread = walk->sample->thread_pointer, vector;

	if (tls->offset_at)
		return thread + walk_word(walk, tls->offset_at) - tls->variable;
#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
	vector = walk_word(walk, thread);
#else
	vector = walk_word(walk, thread + sizeof(__u64));
#endif
	/* glibc's entries have two words. */
	return walk_word(walk,
			 vector + (tls->module_at ? walk_word(walk, tls->module_at) : 1) * 16);
}

/* Begins at @context if its frames are in its stack, and its thread points back to it. */
static inline __attribute__((always_inline)) bool ruby_try_context(struct walk *walk, __u64 context)
{
	const struct ruby_offsets *at = &((const struct ruby_layout *)walk->layout)->offsets;
	__u64 words = walk_word(walk, context + at->context_stack_words), stack, frame, thread;
	struct script_frame *header;

	if (!words || words > RUBY_STACK_WORDS_MAX)
		return false;
	stack = walk_word(walk, context + at->context_stack);
	frame = walk_word(walk, context + at->context_frame);
	if (frame - stack > words * sizeof(__u64))
		return false;
	thread = walk_word(walk, context + at->context_thread);
	if (walk_word(walk, thread + at->thread_context) != context || !(header = walk_push(walk)))
		return false;
	*header = (struct script_frame){ { [RUBY_CONTEXT] = context, [RUBY_VM_STACK] = stack } };
	walk->state[RUBY_NEXT_FRAME] = frame;
	walk->state[RUBY_FRAMES_END] = stack + words * sizeof(__u64);
	return true;
}

/* From 3.3 the variable has no dynamic symbol, so each word of Ruby's small TLS block is tried. */
static inline __attribute__((always_inline)) bool ruby_begin(struct walk *walk)
{
	const struct ruby_layout *layout = walk->layout;
	__u64 block = ruby_tls_block(walk);

	for (__u64 i = 0; block && i < RUBY_TLS_WORDS_MAX && i < layout->tls.words; i++) {
		__u64 word = walk_word(walk, block + i * sizeof(__u64));

		/* A read that faults is slow, so skip small numbers. */
		if (word >= 4096 && ruby_try_context(walk, word))
			return true;
	}
	return false;
}

/* Below an environment's flags are the enclosing environment, and below that the method entry. */
static inline __attribute__((always_inline)) __u64 ruby_owner(const struct walk *walk,
							      __u64 environment, __u64 flags)
{
	const struct ruby_offsets *at = &((const struct ruby_layout *)walk->layout)->offsets;
	__u64 entry, type;

	for (int depth = 0; !(flags & RUBY_FRAME_LOCAL); depth++) {
		if (depth == RUBY_BLOCK_DEPTH_MAX)
			return 0;
		environment = walk_word(walk, environment - sizeof(__u64)) & ~3ULL;
		flags = walk_word(walk, environment);
	}
	entry = walk_word(walk, environment - 2 * sizeof(__u64));
	type = entry ? walk_word(walk, entry) & RUBY_INTERNAL_TYPE : 0;
	if (type == RUBY_SPECIAL_VARIABLES) {
		entry = walk_word(walk, entry + sizeof(__u64));
		type = entry ? walk_word(walk, entry) & RUBY_INTERNAL_TYPE : 0;
	}
	return type == RUBY_METHOD_ENTRY ? walk_word(walk, entry + at->method_owner) : 0;
}

static long ruby_step(__u32 step __attribute__((unused)), struct walk *walk)
{
	const struct ruby_offsets *at = &((const struct ruby_layout *)walk->layout)->offsets;
	__u64 frame = walk->state[RUBY_NEXT_FRAME], environment, flags, body;
	struct script_frame *copy;

	if (frame >= walk->state[RUBY_FRAMES_END])
		return walk_done(walk);
	walk->state[RUBY_NEXT_FRAME] += at->frame_size;
	environment = walk_word(walk, frame + at->frame_environment);
	flags = walk_word(walk, environment);
	if ((flags & RUBY_FRAME_TYPE) == RUBY_FRAME_DUMMY)
		return 0;
	if (!flags || !(copy = walk_push(walk)))
		return 1;
	*copy = (struct script_frame){ { [RUBY_FLAGS] = (__u32)flags } };
	if ((flags & RUBY_FRAME_TYPE) == RUBY_FRAME_C_METHOD) {
		__u64 method = walk_word(walk, environment - 2 * sizeof(__u64));

		copy->words[RUBY_CODE] = walk_word(walk, method + at->method_id);
	} else if (!(flags & RUBY_FRAME_NATIVE)) {
		body = walk_word(walk, walk_word(walk, frame + at->frame_iseq) + at->iseq_body);
		copy->words[RUBY_CODE] = body;
		copy->words[RUBY_FLAGS] |= walk_word(walk, frame + at->frame_pc) << 32;
		copy->words[RUBY_OWNER] = ruby_owner(walk, environment, flags);
		copy->words[RUBY_FINGERPRINT] = ruby_fingerprint(
			walk_word(walk, body + at->body_location + at->location_label),
			walk_word(walk, body + at->body_location + at->location_path));
	}
	return 0;
}
