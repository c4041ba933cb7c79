/* SPDX-License-Identifier: MIT */
/* Which requests the user wants to see. */
#pragma once

#include "proto/http/exchange.h"

/* A request must match one item of each list that has any. */
struct filter {
	strings_t methods;
	strings_t paths;    /* globs */
	strings_t statuses; /* "404" or "5xx" */
};

/* Fails if an item could never match. */
int filter_check(const struct filter *filter);

/* By method and path alone, which is all that is known at a request's start. */
bool filter_takes_request(const struct filter *filter, const struct exchange *exchange);

/* An unknown status matches no item. */
bool filter_takes_status(const struct filter *filter, unsigned int status);

/* Whether the request fails the filter only because its method, path or status is unknown. */
bool filter_cannot_judge(const struct filter *filter, const struct exchange *exchange);

/* Warns of such requests, if there are any, since an outage may consist of nothing else. */
void filter_warn_unjudged(u64 open, u64 ended);
