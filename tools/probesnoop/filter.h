/* SPDX-License-Identifier: MIT */
/* --filter 'ARG OP LITERAL': the user-space half. The BPF program does the comparing. */
#pragma once

#include "bpf/probesnoop/probesnoop.h"
#include "trace/fetch.h"

int filter_parse(const char *text, struct arg *arg, struct filter *filter);

/* Says how to fetch the filter's argument at a site. Fails if the filter could never hold there. */
int filter_fetch(const struct filter *filter, const struct arg *arg, const struct site_args *args,
		 struct fetch *fetch);
