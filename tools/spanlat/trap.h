/* SPDX-License-Identifier: MIT */
#pragma once

#include "util/base.h"

/*
 * The nanoseconds that one hit of a probe takes on this machine, which is the least that two add
 * to the span between them; 0 if that cannot be measured. It probes the tool itself, once.
 */
u64 trap_cost(void);
