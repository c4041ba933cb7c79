/* SPDX-License-Identifier: MIT */
/*
 * --timeline: events in the trace-event JSON that Perfetto opens. The file is a whole array after
 * every write, so it is valid however the run ends. Without the option, all these do nothing.
 */
#pragma once

#include "bpf/include/origin.h"
#include "report/value.h"

struct slice_of_time {
	const char *category;
	struct value name[2];	     /* its parts; the second may be absent */
	const struct origin *origin; /* of the thread */
	u64 start, duration;
	bool overlaps; /* others on its thread without nesting, so it needs a track of its own */
	struct value details; /* a dict, or absent */
};

int perfetto_open(void);

/* Leaves out one that is shorter than --slower. */
void perfetto_add(const struct slice_of_time *slice);

/* After a failure the file keeps what it had, and takes no more. */
int perfetto_flush(void);
void perfetto_close(void);
