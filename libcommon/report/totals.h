/* SPDX-License-Identifier: MIT */
/* The counts that every run prints at its end. */
#pragma once

#include "bpf/include/expense.h"
#include "util/base.h"

struct totals {
	u64 events;    /* requests, pauses, spans or hits that were seen whole */
	u64 lost;      /* dropped because a buffer or a map was full */
	u64 unpaired;  /* a start with no end, or an end with no start */
	u64 evicted;   /* forgotten while open, to stay within a limit */
	u64 truncated; /* cut at a limit */
	u64 late;      /* processes that ran before their probes were armed */
	u64 unprinted; /* among the events, but abandoned at exit; reported as lost */
	u64 open;      /* requests that are under way; shown only if there are any */
	u64 expenses[EXPENSE_COUNT];
	u64 target_cpu_ns; /* of the traced processes, with what tracing cost them */
	bool had_open;	   /* so the run was not silent, even if it has no events */
};

extern struct totals totals;

/* The last line of JSON; in text, lines on stderr. */
void totals_print(u64 duration);
