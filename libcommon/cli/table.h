/* SPDX-License-Identifier: MIT */
/* What the parser and the help share. */
#pragma once

#include "cli/options.h"

static inline bool opt_is_offered(const struct cli *cli, const struct opt *opt)
{
	return (opt->needs & cli->abilities) == opt->needs;
}

/* -v, -h and -V, which every tool has. */
extern const struct opt basic_options[];

void help_print(const struct cli *cli);
