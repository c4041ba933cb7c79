/* SPDX-License-Identifier: MIT */
/* Samples the threads and goroutines that are off the CPU: where they wait, why, and how long. */
#pragma once

#include "cause/part.h"
#include "trace/session.h"

/* Consecutive samples of one waiter, between which it did not run. */
struct wait {
	struct origin origin; /* at the first; a goroutine has that of its process's main thread */
	u64 goroutine;	      /* its id, or 0 for a thread */
	u64 goroutine_at;     /* the address of its runtime.g */
	enum part part;
	u64 samples;
	u64 duration; /* in nanoseconds, that those stand for */
	bool is_idle; /* it was blocked from before the run until its end */
	const struct stack *stack;
};

/* Either may be NULL. A wait is valid during the call only. */
struct wait_sink {
	/* When it is first seen. Its part is the kernel's, without part_refine(). */
	void (*begun)(void *context, const struct wait *wait);
	void (*ended)(void *context, const struct wait *wait);
	void *context;
};

/*
 * Samples @frequency times a second, and adds the samples of ended waits to the total of events. It
 * takes the place of stacks_unwind(): the stacks that other programs send go to @others.
 */
void waits_sample(struct session *session, u64 frequency, size_t depth, struct wait_sink sink,
		  struct stack_sink others);
