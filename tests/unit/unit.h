/* SPDX-License-Identifier: MIT */
/* cmocka, after the headers that it expects, and what several unit tests need. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* libcommon has a fail() of its own. */
#undef fail

#include "util/buf.h"

#define TEST(name) static void name(void **state __maybe_unused)

/* SplitMix64: the same numbers from the same seed, whatever the C library. */
static inline u64 next_random(u64 *seed)
{
	u64 z = *seed += 0x9e3779b97f4a7c15ULL;

	z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ULL;
	z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL;
	return z ^ (z >> 31);
}

/* Checks what @buf holds, and frees it. */
#define assert_buf(buf, expected)                            \
	do {                                                 \
		assert_string_equal(buf_str(buf), expected); \
		buf_free(buf);                               \
	} while (0)
