/* SPDX-License-Identifier: MIT-0 */
/* What spans and requests share: a clock and ids. */
#ifndef PROBEKIT_INTERNAL_TIMING_H
#define PROBEKIT_INTERNAL_TIMING_H

#include "site.h"

#if PK_I_ACTIVE

#include <time.h>

/* Marks a function that runs only while a tracer is attached. */
#define PK_I_TRACED static __attribute__((noinline, cold, unused))

/* Declared under another name, because strict C11 hides libc's declaration. */
extern int pk_i_clock_gettime(int clock, struct timespec *now) __asm__("clock_gettime");

static inline uint64_t pk_i_now(void)
{
	const int monotonic = 1;
	struct timespec now;

	pk_i_clock_gettime(monotonic, &now);
	return PK_I_CAST(uint64_t, now.tv_sec) * 1000000000 + PK_I_CAST(uint64_t, now.tv_nsec);
}

/* Each source file has its own counter. Its address, in the high bits, keeps the ids distinct. */
static inline uint64_t pk_i_next_id(void)
{
	static uint64_t last;

	return (PK_I_BITS(&last) << 29) + __atomic_add_fetch(&last, 1, __ATOMIC_RELAXED);
}

#else

#define PK_I_TRACED static inline
#define pk_i_now() 0
#define pk_i_next_id() 0

#endif
#endif
