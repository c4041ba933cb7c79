/* SPDX-License-Identifier: MIT */
/* An unwound stack, and where such stacks are sent. */
#pragma once

#include "bpf/stack/sample.h"
#include "stack/frame.h"

/* Of user frames. */
#define STACK_DEPTH_DEFAULT 512
#define STACK_DEPTH_MAX 1024

/* With the kernel's frames and a mark at the end. */
#define STACK_FRAMES_MAX (SAMPLE_KERNEL_DEPTH + STACK_DEPTH_MAX + 1)

enum stack_end {
	STACK_WHOLE,
	STACK_CUT,    /* deeper than the limit, or than what was copied */
	STACK_BROKEN, /* a caller could not be found */
};

struct stack {
	enum stack_end end; /* unless whole, the last frame is a mark that says so */
	size_t depth, limit;
	const struct frame **frames; /* innermost first */
	bool is_timed;		     /* it was sampled by a timer, and not taken at an event */
	bool is_dense;		     /* that was in a burst; see stack/burst.h */
};

/* The stack is valid during the call only; its frames are for the whole run. */
struct stack_sink {
	void (*take)(void *context, const struct origin *origin, const struct stack *stack);
	void *context;
};

/* Adds the next caller, or marks the stack as cut if it is full. */
static inline void stack_push(struct stack *stack, const struct frame *frame)
{
	if (stack->depth < stack->limit)
		stack->frames[stack->depth++] = frame;
	else
		stack->end = STACK_CUT;
}
