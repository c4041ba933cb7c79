/* SPDX-License-Identifier: MIT */
/*
 * Follows work that an event loop *hands off* to a pool of threads, as Node does with files and
 * hashes. The loop wakes a *helper*, which wakes the loop when it is done. A helper may run no code
 * of the program's own, so its time gets the line at which the loop handed it off.
 */
#pragma once

#include "cause/walk.h"

/*
 * Walks through what @job handed off in its last turn and until @end, if that was done by @limit.
 * This may take the walk past @end.
 */
void walk_handoffs(struct walk *walk, const struct worker *loop, u32 job, u64 end, u64 limit);

/* Whether the job has handed off work before, and helpers end some of @loop's polls until @end. */
bool may_await_helper(const struct walk *walk, const struct worker *loop, u64 end);

/* Whether @poll was ended by a helper that had been busy since where @walk stands. */
bool is_waker_busy(const struct walk *walk, const struct worker *loop, const struct entry *poll);

/* For when no helper was free to be woken: @job resumed at @end, because one ended @poll. */
void walk_queued_handoff(struct walk *walk, const struct worker *loop, u32 job,
			 const struct entry *poll, u64 end);
