/* SPDX-License-Identifier: MIT */
/*
 * A request can be seen both at probes and in its bytes, and must be reported once. From a
 * process's first hit in a role, probes cover that role, and what its bytes say is a repeat.
 */
#pragma once

#include "requests.h"

/* A site's tag is its role, or this if each hit says its own. */
#define TAG_EITHER_ROLE (HTTP_CLIENT + 1)

/* Whether an exchange that has ended in the bytes is a repeat. If not, the caller offers it. */
bool coverage_has_end(const struct exchange *exchange);

/* Reports it: at once, or after a wait if a first hit may still come for it. */
void coverage_offer(const struct channel *channel, const struct exchange *exchange);

/*
 * The same question for the start of @exchange, which comes before the first hit. If the answer is
 * no, the caller reports the start, and the probes will not do so again.
 */
bool coverage_has_start(const struct exchange *exchange);

void coverage_note_hit(const struct origin *origin, enum http_role role);

/* Whether this start or end, seen at a probe, was reported from the bytes. Ask once. */
bool coverage_take_start(const struct exchange *exchange);
bool coverage_take_end(const struct exchange *exchange);

/* Reports what has waited long enough by @horizon. Returns 0. */
int coverage_tick(u64 horizon);

/* Reports what waits for this process. Returns false if it cannot have had a hit. */
bool coverage_forget(pid_t pid);
void coverage_free(void);
