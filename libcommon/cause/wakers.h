/* SPDX-License-Identifier: MIT */
/* Finds what a thread that waits for a lock is really waiting for, by following who woke it. */
#pragma once

#include "cause/walk_state.h"

/* The thread that held the interpreter's global lock, and what it did with it. */
struct holder {
	const struct worker *worker; /* NULL if there is none */
	struct activity activity;
	const struct label *job;
	u64 until; /* when any of this changes */
};

/* @activity is that of @worker at the walk's time. */
struct holder holder_of_global_lock(const struct walk *walk, const struct worker *worker,
				    struct activity activity);

/*
 * Some client libraries do their I/O on threads of their own, while the caller waits for a future.
 * Returns the call whose answer ended @activity in that way, or NULL.
 */
const struct entry *call_of_helper(const struct walk *walk, const struct worker *worker,
				   const struct activity *activity);

/* The thread of a pool that @worker had given work to, and whose end of it ended @activity. */
const struct worker *delegate_of(const struct walk *walk, const struct worker *worker,
				 const struct activity *activity);
