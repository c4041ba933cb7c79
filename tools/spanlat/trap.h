/* SPDX-License-Identifier: MIT */
/* Measures the cost of a probe's trap, so that the report can say when it distorts short spans. */
#pragma once

#include "util/base.h"

/*
 * The nanoseconds that one hit of a probe takes on this machine, which is the least that two add
 * to the span between them; 0 if that cannot be measured. It attaches @program to the tool itself.
 */
u64 trap_cost(int program);
