/* SPDX-License-Identifier: MIT */
/* --filter 'ARG OP LITERAL' */
#pragma once

#include "probesnoop.h"
#include "trace/fetch.h"

int filter_parse(const char *text, struct arg *arg, struct filter *filter);

/* Fails if the filter could never hold for what @fetch gives at that probe. */
int filter_check(const struct filter *filter, const struct arg *arg, const struct fetch *fetch,
		 const struct usdt *usdt);
