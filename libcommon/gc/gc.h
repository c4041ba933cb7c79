/* SPDX-License-Identifier: MIT */
/* The source of garbage-collection pauses, in whichever runtimes the processes map. */
#pragma once

#include "cli/options.h"
#include "report/row.h"
#include "trace/source.h"

/* A time during which a program stood still. */
struct pause {
	struct origin origin; /* at its end */
	const char *runtime;
	const char *kind;
	u64 duration;
	u32 first_tid;	       /* the thread on which it began */
	bool stops_one_thread; /* that of @origin; otherwise, all of the process */
	struct value work;     /* on the JVM: the part after the safepoint was reached */
	struct value flags;    /* on Node */
};

extern struct source gc_source; /* all its sites have the tag 0 */

/* The tool sets this before the run. Pauses come in the order of their ends. */
extern void (*gc_on_pause)(const struct pause *pause);

/* Parses --runtime, which narrows the search to one. */
int opt_runtime(const struct opt *opt, const char *text);

/* Fails, saying what is missing, if no runtime that can be traced has been found. */
int gc_check_found(void);

/* When the pause began that now holds up the thread of @origin, or 0 if there is none. */
u64 gc_paused_since(const struct origin *origin);

/* Prints a `pause` event. */
void pause_print(const struct pause *pause);
