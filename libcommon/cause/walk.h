/* SPDX-License-Identifier: MIT */
/*
 * A walk through an operation's time, from its start to its end, which builds its explanation. Each
 * step reads one worker's history, and adds the time from where the walk stands until @end.
 */
#pragma once

#include "cause/walk_state.h"

/* Of the sampling of stacks. The frequency is a prime, so that it keeps step with no timer. */
#define SNAPSHOT_FREQUENCY 97
#define SNAPSHOT_PERIOD (1000000000ULL / SNAPSHOT_FREQUENCY)

/* The operation waited for @reason, whatever any worker did. Returns as explanation_add(). */
struct portion *walk_wait(struct walk *walk, struct reason reason, u64 end);

#define JOB_ANY 0

/* @worker worked for the operation. Its calls count unless they are of another than @job. */
void walk_work(struct walk *walk, const struct worker *worker, u32 job, u64 end);

/* The same for a thread that may have begun a call before the operation began to wait for it. */
void walk_delegated(struct walk *walk, const struct worker *delegate, u64 end);

/* The operation waited for the answer to @call, while @worker did other things. */
void walk_call(struct walk *walk, const struct worker *worker, const struct entry *call, u64 end);

/* As walk_wait(), while the goroutine was parked for that, so that its stacks say where. */
struct portion *walk_parked(struct walk *walk, const struct worker *goroutine, struct reason reason,
			    u64 end);

/* The same for the answer to @call. */
void walk_parked_for_call(struct walk *walk, const struct worker *goroutine,
			  const struct entry *call, u64 end);

/* How a walk_behind() counts the time that the worker spent on no known job. */
enum unclaimed {
	UNCLAIMED_IS_QUEUE,	 /* all of it */
	UNCLAIMED_WORK_IS_QUEUE, /* but not waits for a CPU or the collector */
	UNCLAIMED_IS_SHARED,	 /* it may have been the operation's own */
};

/* The operation was ready, and waited for @worker. */
void walk_behind(struct walk *walk, const struct worker *worker, enum unclaimed unclaimed, u64 end);
