/* SPDX-License-Identifier: MIT */
/*
 * Lets a probe on an x86 branch tell which way it will go. Four flags decide that, so a condition
 * is a set of their 16 combinations, with a bit for each.
 */
#pragma once

#include <linux/types.h>

#define X86_FLAGS 18 /* the register's number, as in operand.h */

#define WHEN_CARRY 0xaaaa
#define WHEN_ZERO 0xcccc
#define WHEN_SIGN 0xf0f0
#define WHEN_OVERFLOW 0xff00

static inline __attribute__((always_inline)) int condition_holds(__u16 condition, __u64 flags)
{
	return condition >> ((flags & 1) | (flags >> 5 & 6) | (flags >> 8 & 8)) & 1;
}
