/* SPDX-License-Identifier: MIT */
/*
 * Go runs its runtime and C code on a thread's system stack, with no link to the goroutine that it
 * works for. For such a thread, this copies where that goroutine stopped and its return addresses.
 */
#pragma once

#include "bpf/include/operand.h"
#include "bpf/runtime/walk.h"

/* In runtime.g. */
#define GO_G_M_AT 48
#define GO_G_SAVED_SP_AT 56
#define GO_G_SAVED_PC_AT 64

struct go_offsets {
	__u64 goroutine_at; /* m.curg */
	__u64 saved_fp_at;  /* g.sched.bp, which comes after g.sched.lr */
};

/* The words of the first frame. Each later one has only the return address of one frame pointer. */
enum {
	GO_SAVED_PC,
	GO_SAVED_FP,
	GO_LEAF_RETURN, /* the return address if the function has no frame */
};

/* The runtime.m of @g, or 0 if that is no runtime.g. An m begins with its system stack's g. */
static inline __attribute__((always_inline)) __u64 go_thread_of(const struct walk *walk, __u64 g)
{
	__u64 m = walk_word(walk, g + GO_G_M_AT);

	return m && walk_word(walk, walk_word(walk, m) + GO_G_M_AT) == m ? m : 0;
}

static inline __attribute__((always_inline)) bool go_begin(struct walk *walk)
{
	const struct go_offsets *layout = walk->layout;
	struct script_frame *frame;
	__u64 g, m, goroutine;

	/* On x86-64 the g is also a thread-local variable, which C code cannot overwrite. */
	g = walk_word(walk, walk->sample->thread_pointer - sizeof(g));
	m = go_thread_of(walk, g);
	if (!m) {
		g = walk->sample->registers[REGISTER_GOROUTINE];
		m = go_thread_of(walk, g);
	}
	goroutine = m ? walk_word(walk, m + layout->goroutine_at) : 0;
	if (!m || goroutine == g || (goroutine && walk_word(walk, goroutine + GO_G_M_AT) != m))
		return false;
	frame = walk_push(walk);
	if (!frame)
		return false;
	/* These are all 0 if the thread has no goroutine. */
	walk->state[0] = walk_word(walk, goroutine + layout->saved_fp_at);
	frame->words[GO_SAVED_PC] = walk_word(walk, goroutine + GO_G_SAVED_PC_AT);
	frame->words[GO_SAVED_FP] = walk->state[0];
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
	frame->words[GO_LEAF_RETURN] = walk_word(walk, goroutine + layout->saved_fp_at - sizeof(g));
#else
	frame->words[GO_LEAF_RETURN] =
		walk_word(walk, walk_word(walk, goroutine + GO_G_SAVED_SP_AT));
#endif
	return true;
}

static inline long go_step(__u32 step __attribute__((unused)), struct walk *walk)
{
	struct script_frame *frame;
	__u64 link[2];

	if (!walk->state[0])
		return walk_done(walk);
	if (!walk_read(walk, link, sizeof(link), walk->state[0]))
		return 1;
	frame = walk_push(walk);
	if (!frame)
		return 1;
	frame->words[0] = link[1];
	walk->state[0] = link[0];
	return 0;
}
