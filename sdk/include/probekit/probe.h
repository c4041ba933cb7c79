/* SPDX-License-Identifier: MIT-0 */
/*
 * USDT probes for C11 and C++11, with nothing to generate or link.
 *
 *	PK_PROBE(shop, order__placed, order->id, order->total, PK_STR(name, name_len));
 *
 * Until a tracer attaches, that is one test of a semaphore, and the arguments are not evaluated.
 * They may be up to 12 integers, pointers and floating-point numbers. With PK_DISABLE defined, and
 * anywhere but 64-bit Linux on x86 or Arm, probes compile to nothing.
 */
#ifndef PROBEKIT_PROBE_H
#define PROBEKIT_PROBE_H

#include "internal/site.h"

/* PK_PROBE(provider, name, arguments...). Tools show a double underscore in a name as a dash. */
#define PK_PROBE(provider, ...)                                                                   \
	do {                                                                                      \
		if (PK_I_IS_RAISED(PK_I_SEMAPHORE(provider, PK_I_FIRST(__VA_ARGS__, ~))))         \
			PK_I_FIRE(PK_I_SEMAPHORE(provider, PK_I_FIRST(__VA_ARGS__, ~)), provider, \
				  __VA_ARGS__);                                                   \
	} while (0)

/* Whether a tracer is attached to that probe of this executable or library. */
#define PK_ENABLED(provider, name) PK_I_IS_RAISED(PK_I_SEMAPHORE(provider, name))

/* A string that need not be NUL-terminated. It counts as two arguments: pointer and length. */
#define PK_STR(pointer, length) (pointer), PK_I_CAST(uint64_t, length)

#endif
