/* SPDX-License-Identifier: MIT */
/* The recent GC pauses of all processes, to tell how much of a stretch of time they took. */
#pragma once

#include "bpf/include/origin.h"
#include "util/map.h"

/* Beyond this, the older ones are forgotten. */
#define PAUSES_MAX 131072

/* All zeroes is an empty one. */
struct pauses {
	struct map histories; /* by process and thread */
	size_t count;
	u64 known_since; /* pauses before this time may be missing */
};

/* Pauses come in the order of their ends. A @tid of 0 means that the whole process stopped. */
void pauses_add(struct pauses *pauses, u32 pid, u32 tid, u64 start, u64 end);

/*
 * Sets @paused to the time between @start and @end for which the thread of @origin stood still,
 * alone or with all of its process. Returns false if that is no longer known.
 */
bool pauses_within(const struct pauses *pauses, const struct origin *origin, u64 start, u64 end,
		   u64 *paused);

/* Finds the first pause that holds up the thread and ends after @time. @tid may be 0. */
bool pauses_next(const struct pauses *pauses, u32 pid, u32 tid, u64 time, u64 *start, u64 *end);

void pauses_forget(struct pauses *pauses, pid_t pid);
void pauses_free(struct pauses *pauses);
