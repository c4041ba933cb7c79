/* SPDX-License-Identifier: MIT */
/* Samples the threads and goroutines that are off the CPU: where they wait, why, and how long. */
#pragma once

#include "cause/part.h"
#include "trace/session.h"

/* Consecutive samples of one waiter, between which it did not run. */
struct wait {
	struct origin origin; /* at the first; a goroutine has that of its process's main thread */
	u64 goroutine;	      /* its id, or 0 for a thread */
	enum part part;
	u64 samples;
	u64 duration; /* in nanoseconds, that those stand for */
	bool is_idle; /* it was blocked from before the run until its end */
	const struct stack *stack;
};

/* A wait is sent once it has ended, and is valid during the call only. */
struct wait_sink {
	void (*take)(void *context, const struct wait *wait);
	void *context;
};

/*
 * Samples @frequency times a second, and adds the samples to the total of events. It takes the
 * place of stacks_unwind(): the stacks that other programs send go to @others.
 */
void waits_sample(struct session *session, u64 frequency, size_t depth, struct wait_sink sink,
		  struct stack_sink others);
