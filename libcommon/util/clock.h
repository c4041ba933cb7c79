/* SPDX-License-Identifier: MIT */
/* Clocks. Every time in probekit is CLOCK_MONOTONIC in nanoseconds, until it is printed. */
#pragma once

#include <time.h>

#include "util/base.h"

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_SEC 1000000000ULL

static inline u64 clock_read(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

static inline u64 clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

/* Nanoseconds since the epoch at the monotonic @time. */
u64 clock_to_wall(u64 time);
