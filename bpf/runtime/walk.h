/* SPDX-License-Identifier: MIT */
/*
 * Some interpreters keep their frames off the native stack, and reuse them within microseconds. A
 * *walker* copies what identifies those frames into the sample, at the moment that it is taken.
 *
 * A walker is two functions in bpf/runtime/NAME.h, listed in walkers.h. NAME_begin() finds the
 * thread's innermost frame. NAME_step() pushes one and moves on, and returns nonzero to stop. They
 * use only what is in this file, so they also compile in user space, where they are fuzzed.
 */
#pragma once

#include <stdbool.h>

#include "bpf/stack/sample.h"

struct walk {
	struct sample *sample; /* with its registers and thread pointer filled in */
	const void *layout;    /* that of the process's struct interpreter */
	void *task;	       /* for walk_read() */
	__u64 state[4];	       /* the walker's own; starts as zeroes */
};

/* Reads the sampled process's memory. The file that includes the walkers defines it. */
static bool walk_read(const struct walk *walk, void *to, __u32 size, __u64 from);

/* 0 if it cannot be read. */
static inline __attribute__((always_inline)) __u64 walk_word(const struct walk *walk, __u64 from)
{
#ifdef CACHES_WORDS
	return cached_word(from); /* see bpf/stack/wordcache.bpf.h */
#else
	__u64 word;

	return walk_read(walk, &word, sizeof(word), from) ? word : 0;
#endif
}

/* Returns the next frame for the walker to fill in, or NULL if the sample has no more room. */
static inline __attribute__((always_inline)) struct script_frame *walk_push(struct walk *walk)
{
	__u64 count = *(volatile __u32 *)&walk->sample->script_count;

	__asm__ volatile("" : "+r"(count)); /* or the verifier loses the bound */
	if (count >= SAMPLE_SCRIPT_FRAMES_MAX)
		return 0;
	__asm__ volatile("" : "+r"(count));
	walk->sample->script_count = count + 1;
	return &walk->sample->script[count];
}

/* For a step that has reached the outermost frame. Any other end marks the frames as cut. */
static inline __attribute__((always_inline)) long walk_done(struct walk *walk)
{
	walk->sample->script_is_cut = false;
	return 1;
}
