/* SPDX-License-Identifier: MIT */
/* What the user asked probesnoop for. */
#pragma once

#include "cli/options.h"
#include "probe/arg.h"
#include "probe/pattern.h"
#include "bpf/probesnoop/probesnoop.h"

struct options {
	patterns_t patterns;
	args_t args;
	struct arg by, value;
	struct arg filtered[FILTERS_MAX]; /* the argument of each of setup.filters */
	struct snoop_setup setup;
	bool wants_stacks;
};

extern struct options options;
extern const struct opt option_table[];

/* Takes the patterns, parses the options that were kept as text, and checks them all. */
int options_finish(const strings_t *operands);
