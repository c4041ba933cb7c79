/* SPDX-License-Identifier: MIT */
/*
 * Finds the line of a wait on an event loop. Nothing of the job is on the stack while it waits, and
 * a library may write its call only on a later tick. So the line comes from *nearby* samples: those
 * from just before the wait, in which the program is calling a library that begins such waits.
 */
#pragma once

#include "cause/walk_state.h"

/* Whether the program's own frame on the stack of a write is the one that made the call. */
bool is_written_by_program(const struct kept_stack *stack);

enum wait_kind {
	WAIT_FOR_CALL,
	WAIT_FOR_LOCK,
	WAIT_FOR_TIMER,
	WAIT_FOR_CHILD,	 /* a process */
	WAIT_FOR_THREAD, /* of a pool */
};

/* The last stack before @end with which @loop began a wait, or NULL if none was sampled. */
const struct kept_stack *nearby_stack(struct walk *walk, const struct worker *loop,
				      enum wait_kind kind, u64 start, u64 end);

/* Adds that of @job's last turn as a clue for @portion, for the time from @start to where @walk is.
 */
void walk_add_nearby(struct walk *walk, const struct portion *portion, const struct worker *worker,
		     u32 job, enum wait_kind kind, u64 start);

/* The same for @turn, which follows the wait: a coroutine resumes within its call of sleep(). */
void walk_add_resumption(struct walk *walk, const struct portion *portion,
			 const struct worker *loop, const struct entry *turn, enum wait_kind kind,
			 u64 start);

/* The last turn of @job that starts before @time, or NULL. */
const struct entry *turn_before(const struct worker *worker, u32 job, u64 time);
