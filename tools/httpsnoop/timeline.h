/* SPDX-License-Identifier: MIT */
/*
 * Requests and GC pauses in one order. The record of a pause can come just after that of a request
 * which it held up, so with -g every event waits here until all from before its time have come.
 */
#pragma once

#include "gc/gc.h"
#include "requests.h"

enum moment_kind {
	MOMENT_START,
	MOMENT_END,
	MOMENT_ACCEPT,
	MOMENT_HANGUP,
	MOMENT_PAUSE,
};

struct moment {
	enum moment_kind kind;
	struct origin origin;
	struct channel channel;		 /* of all but a pause */
	const struct exchange *exchange; /* of a start or an end */
	u64 accepted_at;		 /* of a hangup */
	struct pause pause;
};

/* The tool sets this before the run. */
extern void (*timeline_on_moment)(const struct moment *moment);

/* Has gc_source's pauses join the timeline, and moments wait from now on. */
void timeline_follow_pauses(void);

/* Copies what it has to keep. */
void timeline_add(const struct moment *moment);

/* The part of the latency that was spent in pauses; unknown where none would have been seen. */
struct value timeline_paused(const struct exchange *exchange);

/* It must come before gc_source, which forgets the pauses that are under way. */
extern struct source timeline_source;
