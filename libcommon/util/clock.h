/* SPDX-License-Identifier: MIT */
/*
 * Clocks. Until it is printed, every time in probekit is in nanoseconds of the clock that BPF
 * programs read: CLOCK_MONOTONIC, without the offset of any time namespace.
 */
#pragma once

#include <time.h>

#include "util/base.h"

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_SEC 1000000000ULL

/*
 * What our time namespace adds to CLOCK_MONOTONIC. Set by clock_init(). Defined here, weakly, so
 * that the tests' programs can use this header without the library.
 */
__attribute__((weak)) s64 clock_offset;

void clock_init(void);

/* What the time namespace of process @pid, or ours if that is 0, adds to CLOCK_MONOTONIC. */
s64 clock_offset_of(pid_t pid);

static inline u64 clock_read(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

static inline u64 clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC) - clock_offset;
}

/* Nanoseconds since the epoch at the monotonic @time. */
u64 clock_to_wall(u64 time);
