/* SPDX-License-Identifier: MIT */
/* What the user asked spanlat for. */
#pragma once

#include "probe/arg.h"
#include "probe/pattern.h"

enum scale {
	SCALE_LINEAR,
	SCALE_LOG2,
};

struct options {
	strings_t names;
	patterns_t starts, ends; /* of --start and --end */
	struct arg id, by;	 /* each has a name if it was given */
	args_t args;
	u64 rows;
	int scale;
};

extern struct options options;
