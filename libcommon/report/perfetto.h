/* SPDX-License-Identifier: MIT */
/*
 * --timeline: events in the trace-event JSON that Perfetto opens. The file is a whole array after
 * every write, so it is valid however the run ends. Without the option, all these do nothing.
 */
#pragma once

#include "report/operation.h"

/* The file stays as it was from perfetto_open() until perfetto_begin(). */
int perfetto_open(void);
int perfetto_begin(void);

/*
 * Leaves out an operation that is shorter than --slower, or whose length is unknown. The second
 * part of its @name may be absent. @details is a dict, or absent.
 */
void perfetto_add(const struct operation *operation, const struct value name[2],
		  struct value details);

/* Adds a slice inside that of @operation, if the latest perfetto_add() made one of it. */
void perfetto_nest(const struct operation *operation, u64 start, u64 end,
		   const struct value name[2], struct value details);

/* After a failure the file keeps what it had, and takes no more. */
int perfetto_flush(void);
void perfetto_close(void);
