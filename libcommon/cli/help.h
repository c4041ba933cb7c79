/* SPDX-License-Identifier: MIT */
/* The text of --help. */
#pragma once

#include "cli/table.h"

/* @basic_options are those that every tool has, which follow the groups of @cli. */
void help_print(const struct cli *cli, const struct opt *basic_options);
