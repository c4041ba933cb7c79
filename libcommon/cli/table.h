/* SPDX-License-Identifier: MIT */
/* What the parser and the help share. */
#pragma once

#include "cli/options.h"

static inline bool opt_is_offered(const struct cli *cli, const struct opt *opt)
{
	return (opt->needs & cli->abilities) == opt->needs;
}

/* Those that every tool has. */
extern const struct opt basic_options[];

extern const char *const completion_shells[];

void completion_print(const struct cli *cli, const char *shell);
void help_print(const struct cli *cli);
