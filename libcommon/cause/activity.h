/* SPDX-License-Identifier: MIT */
/* Reads from a worker's history what it was doing at one moment. */
#pragma once

#include "cause/history.h"
#include "cause/pauses.h"

struct activity {
	enum part part;
	u64 until;
	const struct entry *absence;  /* if it was off the CPU */
	const struct entry *snapshot; /* from during that absence, if there is one */
	bool is_unknown;
};

struct activity activity_at(const struct pauses *pauses, const struct worker *worker, u64 time);

/* part_refine() by the stack of @snapshot, which may be NULL. */
enum part snapshot_refine(const struct entry *snapshot, enum part part);

/* The stack with which @call was written, or NULL if none was taken. */
const struct entry *snapshot_of_write(const struct worker *worker, const struct entry *call);

/* The last poll of an event loop that overlaps the time from @start to @end, or NULL. */
const struct entry *last_poll(const struct worker *worker, u64 start, u64 end);
