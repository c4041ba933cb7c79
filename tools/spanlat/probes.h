/* SPDX-License-Identifier: MIT */
/* Finding spans among USDT probes: named ones, pairs by convention, and --start with --end. */
#pragma once

#include "trace/module.h"

int probes_configure(void);
int probes_pick(struct module *module, struct binary *binary);
int probes_check_found(void);

/* Whether a NAME was the stem of a pair, and so need not be that of any named span. */
bool probes_name_is_pair(size_t index);

void probes_free(void);
