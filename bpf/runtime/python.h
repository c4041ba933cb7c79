/* SPDX-License-Identifier: MIT */
/*
 * CPython's walker. It finds the thread's state by the thread pointer, so it does not matter who
 * holds the GIL. If user space has found where the C library keeps that state's address, this takes
 * one read. Otherwise, as under musl, it searches the interpreters' lists of thread states.
 */
#pragma once

#include "bpf/runtime/python_layout.h"
#include "bpf/runtime/walk.h"

#define PYTHON_THREADS_PER_STEP 8
#define PYTHON_OWNED_BY_C 3 /* and above: an entry frame, which lies on the native stack */
#define PYTHON_POINTER_TAGS 3ULL

/* A thread's ID is the address of its struct pthread: at the thread pointer, or just below it. */
#define PYTHON_PTHREAD_SIZE_MAX 4096

/* The words of a walk's state. The last two serve the search for the thread. */
enum {
	PYTHON_NEXT_FRAME,
	PYTHON_CFRAME,
	PYTHON_NEXT_INTERPRETER,
	PYTHON_NEXT_THREAD,
};

/* Starts at the innermost frame of @thread, if that is the sampled thread's state and has one. */
static inline __attribute__((always_inline)) bool python_enter(struct walk *walk, __u64 thread)
{
	const struct python_offsets *at = &((const struct python_layout *)walk->layout)->at;

	if (walk->sample->thread_pointer - walk_word(walk, thread + at->thread_id) >=
	    PYTHON_PTHREAD_SIZE_MAX)
		return false;
	if (at->thread_cframe)
		walk->state[PYTHON_CFRAME] = walk_word(walk, thread + at->thread_cframe);
	walk->state[PYTHON_NEXT_FRAME] =
		walk_word(walk, at->thread_frame ? thread + at->thread_frame :
						   walk->state[PYTHON_CFRAME] + at->cframe_frame);
	return walk->state[PYTHON_NEXT_FRAME];
}

static inline __attribute__((always_inline)) bool python_begin(struct walk *walk)
{
	const struct python_layout *layout = walk->layout;
	__u64 thread;

	if (layout->state_slot) {
		thread = walk_word(walk, walk->sample->thread_pointer + layout->state_slot);
		return thread && python_enter(walk, thread);
	}
	walk->state[PYTHON_NEXT_INTERPRETER] =
		walk_word(walk, layout->runtime + layout->at.runtime_interpreters);
	return true;
}

static inline __attribute__((always_inline)) long python_search(struct walk *walk,
								const struct python_offsets *at)
{
	__u64 interpreter = walk->state[PYTHON_NEXT_INTERPRETER];
	__u64 thread = walk->state[PYTHON_NEXT_THREAD];

	if (!thread) {
		if (!interpreter)
			return walk_done(walk);
		thread = walk_word(walk, interpreter + at->interpreter_threads);
		walk->state[PYTHON_NEXT_INTERPRETER] =
			walk_word(walk, interpreter + at->interpreter_next);
	}
	for (int i = 0; i < PYTHON_THREADS_PER_STEP && thread && !python_enter(walk, thread); i++)
		thread = walk_word(walk, thread + at->thread_next);
	walk->state[PYTHON_NEXT_THREAD] = thread;
	return 0;
}

static inline __attribute__((always_inline)) bool
python_is_entry(const struct walk *walk, const struct python_offsets *at, __u64 frame)
{
	return at->frame_owner &&
	       (__u8)walk_word(walk, frame + at->frame_owner) >= PYTHON_OWNED_BY_C;
}

/* The anchor of the frame that @caller called. Moves on to the next run if there is one. */
static inline __attribute__((always_inline)) __u64
python_anchor(struct walk *walk, const struct python_layout *layout, __u64 caller)
{
	const struct python_offsets *at = &layout->at;
	__u64 cframe = walk->state[PYTHON_CFRAME], outer;

	if (python_is_entry(walk, at, caller)) {
		walk->state[PYTHON_NEXT_FRAME] = walk_word(walk, caller + at->frame_previous);
		return caller;
	}
	if (!at->cframe_previous)
		return 0;
	outer = walk_word(walk, cframe + at->cframe_previous);
	if (layout->minor == 11 && caller != walk_word(walk, outer + at->cframe_frame))
		return 0;
	walk->state[PYTHON_CFRAME] = outer;
	return cframe;
}

/* Uses @words as scratch space, since BPF's stack is small. */
static inline __attribute__((always_inline)) __u64
python_read_fingerprint(const struct walk *walk, const struct python_offsets *at, __u64 code,
			__u64 *words)
{
	__u64 name = walk_word(walk, code + at->code_name);

	if (!walk_read(walk, words, PYTHON_CODE_POINTERS * sizeof(*words),
		       python_code_pointers(at, code)))
		return 0;
	return python_fingerprint(words, walk_word(walk, code + at->code_first_line),
				  walk_word(walk, python_string_hash(at, name)));
}

static long python_step(__u32 step __attribute__((unused)), struct walk *walk)
{
	const struct python_layout *layout = walk->layout;
	const struct python_offsets *at = &layout->at;
	__u64 frame = walk->state[PYTHON_NEXT_FRAME], *next = &walk->state[PYTHON_NEXT_FRAME];
	struct script_frame *out;
	__u64 code;

	if (!frame)
		return python_search(walk, at);
	if (!walk_read(walk, next, sizeof(*next), frame + at->frame_previous))
		return 1;
	if (!python_is_entry(walk, at, frame)) {
		out = walk_push(walk);
		if (!out)
			return 1;
		code = walk_word(walk, frame + at->frame_code) & ~PYTHON_POINTER_TAGS;
		out->words[PYTHON_FINGERPRINT] =
			python_read_fingerprint(walk, at, code, out->words);
		out->words[PYTHON_CODE] = code;
		out->words[PYTHON_INSTRUCTION] = walk_word(walk, frame + at->frame_instruction);
		out->words[PYTHON_ANCHOR] = python_anchor(walk, layout, *next);
	}
	return *next ? 0 : walk_done(walk);
}
