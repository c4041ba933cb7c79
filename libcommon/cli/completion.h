/* SPDX-License-Identifier: MIT */
/* Shell completion scripts. */
#pragma once

#include "cli/table.h"

void completion_print_bash(const char *tool, const opts_t *opts);
void completion_print_zsh(const char *tool, const opts_t *opts);
