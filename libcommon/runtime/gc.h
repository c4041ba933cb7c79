/* SPDX-License-Identifier: MIT */
/* The producer of garbage-collection pauses, for whichever runtimes the traced processes map. */
#pragma once

#include "runtime/pause.h"
#include "trace/session.h"

struct gc;

/*
 * Sends each pause to @pauses, in the order of their ends. A pause that is still open when its
 * process or the run ends is counted as unpaired, and sent with OUTCOME_OPEN and an end of 0.
 * @is_internal says that the user did not ask for pauses. NULL if memory runs out.
 */
struct gc *gc_new(struct session *session, struct sink pauses, bool is_internal);

/* Parses --runtime, which narrows the search to one. */
int opt_runtime(const struct opt *opt, const char *text);

/* For a tool's check_found(): fails, saying what is missing, if no runtime can be traced. */
int gc_check_found(void *gc);

/* Whether the process has sites that report its pauses. */
bool gc_watches(const struct gc *gc, pid_t pid);

/* The start of the pause that now holds up the thread of @origin, or 0 if there is none. */
u64 gc_paused_since(const struct gc *gc, const struct origin *origin);
