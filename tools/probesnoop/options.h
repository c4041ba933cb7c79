/* SPDX-License-Identifier: MIT */
/* What the user asked probesnoop for. */
#pragma once

#include "probe/arg.h"
#include "probe/pattern.h"
#include "bpf/probesnoop/probesnoop.h"

struct options {
	patterns_t patterns;
	args_t args;
	struct arg by, value;
	struct arg filtered[FILTERS_MAX]; /* the argument of each of setup.filters */
	struct snoop_setup setup;
};

extern struct options options;
