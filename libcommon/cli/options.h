/* SPDX-License-Identifier: MIT */
/* Parses a command line against a tool's option tables. */
#pragma once

#include "cli/table.h"

/* Returns 0, a failure, or 1 if it answered -h, -V or --completions and nothing is left to do. */
int cli_parse(struct cli *cli, int argc, char **argv);
