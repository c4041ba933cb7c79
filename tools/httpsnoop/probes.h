/* SPDX-License-Identifier: MIT */
/* Requests from the probes of providers.h. */
#pragma once

#include "exchange.h"
#include "trace/source.h"

extern struct source probes_source;

/*
 * Whether probes report the requests of this process in this role, so that an exchange seen in
 * its bytes would be a repeat. That holds from their first hit, which comes before the response.
 */
bool probes_cover(const struct exchange *exchange);

/*
 * The same for the start of @exchange, which comes before the first hit. If the answer is no, the
 * caller reports the start, and the probes will not do so again.
 */
bool probes_cover_start(const struct exchange *exchange);
