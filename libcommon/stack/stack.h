/* SPDX-License-Identifier: MIT */
/* Stacks with names, from what bpf/stack/sample.bpf.h captures: for cpuflame, and for --stack. */
#pragma once

#include "cli/options.h"
#include "stack/frame.h"
#include "trace/source.h"

#define STACK_DEPTH_DEFAULT 128
#define STACK_DEPTH_MAX 1024

enum stack_end {
	STACK_WHOLE,
	STACK_CUT,    /* deeper than the limit, or than what was copied */
	STACK_BROKEN, /* the way to a caller could not be found */
};

struct stack {
	enum stack_end end; /* unless whole, the last frame is a mark that says so */
	size_t depth;
	const struct frame **frames; /* innermost first */
};

struct stack_settings {
	bool is_wanted;
	u64 depth; /* of user frames */
	/* Gets each stack, if set. Otherwise each thread's last one is kept for stack_attach(). */
	void (*on_stack)(const struct origin *origin, const struct stack *stack);
};

extern struct stack_settings stack_settings;

/* The row of an option table for --stack. */
#define OPT_STACK                                                              \
	{                                                                      \
		0, "stack", NULL, "With the user stack of each printed event", \
			OPT_FLAG(&stack_settings.is_wanted)                    \
	}

/* It takes the samples of the tool's other sources, and must be listed beside them. */
extern struct source stack_source;

/* Under --stack, gives the next row_event() the last stack that @tid has sent @since then. */
void stack_attach(u32 tid, u64 since);
