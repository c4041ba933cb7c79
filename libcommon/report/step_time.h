/* SPDX-License-Identifier: MIT */
/* How long this machine takes to single-step an instruction. */
#pragma once

#include "util/base.h"

/* In nanoseconds. The first call measures it, in under 2 ms. */
u64 step_time(void);
