/* SPDX-License-Identifier: MIT */
/* What the user asked spanlat for. */
#pragma once

#include "cli/options.h"
#include "probe/arg.h"
#include "probe/pattern.h"

enum scale {
	SCALE_LINEAR,
	SCALE_LOG2,
};

struct options {
	strings_t names;
	patterns_t stems;	 /* the names, as patterns for the stems of pairs */
	patterns_t starts, ends; /* of --start and --end */
	strings_t functions;
	struct arg ids[2]; /* at the start and at the end */
	struct arg by;
	args_t args;
	size_t by_index; /* with --why and --by: its place among them */
	u64 rows;
	int scale;
	bool wants_stacks, prints_statistics, wants_histograms, is_direct, why;
};

extern struct options options;
extern const struct opt option_table[];

/* Takes the names, parses the options that were kept as text, and checks them all. */
int options_finish(const strings_t *operands);

/* Whether every span has to take the BPF program's general path; see quick.bpf.h. */
static inline bool options_need_general_path(void)
{
	return arg_is_given(&options.by) || options.args.len || options.why;
}

/* Whether any argument is to be read, by --by or --args. */
static inline bool options_want_arguments(void)
{
	return arg_is_given(&options.by) || options.args.len;
}
