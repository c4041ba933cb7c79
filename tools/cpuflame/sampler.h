/* SPDX-License-Identifier: MIT */
/* The source of samples: a timer on each CPU. It does nothing while the CPU is idle. */
#pragma once

#include "trace/source.h"

extern u64 frequency; /* in hertz */
extern struct source sampler_source;
