/* SPDX-License-Identifier: MIT */
/*
 * Puts operations and GC pauses on one timeline, and tells each operation how long it was paused,
 * or with --why where all its time went. The record of a pause can come just after that of a
 * request which it held up, so everything waits here until all records from before its time have
 * come.
 */
#pragma once

#include "cause/why.h"
#include "runtime/gc.h"

/*
 * Also starts tracing the pauses. With @shows_pauses, it sends them to @next among the other
 * operations, and sets those' time in pauses. With @why, it gives each an explanation.
 */
struct timeline *timeline_new(struct session *session, struct sink next, bool shows_pauses,
			      struct why *why);

/* For a sink whose context is the timeline. */
void timeline_take(void *timeline, const struct operation *operation);

/* Fails, saying why, if no pauses can be seen. */
int timeline_check_found(const struct timeline *timeline);
