/* SPDX-License-Identifier: MIT */
/*
 * Cheaper places than its `ret` at which to see a function end. Under a probe, x86 Linux emulates a
 * branch, a direct jump or call, and a push. Anything else is single-stepped, which in a virtual
 * machine costs four times as much. These searches succeed only where the code proves that the
 * result is final; elsewhere the caller probes the `ret`.
 */
#pragma once

#include "probe/flow.h"

#define EXITS_MAX 3 /* for one `ret`; more could cost more than it does */
#define GO_RESULTS 3

struct cheap_exit {
	u64 address;
	u32 frame;   /* bytes of stack that the function still holds there */
	u16 goes_on; /* with these flags the branch does not lead to the `ret`; see branch.h */
};

struct cheap_exits {
	struct cheap_exit items[EXITS_MAX];
	size_t len;
};

/*
 * Finds branches, such as the stack protector's, of which each call that ends at @ret takes exactly
 * one, with its result in rax. Paths that return one of the constants in @unwanted, which has a bit
 * for each from 0 to 63, need none.
 */
bool exits_find_branches(const struct flow *flow, u64 ret, u64 unwanted, struct cheap_exits *exits);

/* The register that is sure to hold the function's first argument at @address, or NO_REGISTER. */
u8 exits_find_first_argument(const struct flow *flow, u64 address);

/*
 * A Go function stores its results in its frame, calls what it has deferred, and loads them again.
 * So the start of the last deferred closure can stand in for each `ret` that follows a call of it.
 */
struct deferred_exit {
	struct cheap_exit site;
	u32 results[GO_RESULTS]; /* offsets from the stack pointer at the site */
	u32 closure;		 /* where in its frame the function keeps the closure's address */
	u64 code;		 /* where the closure's code begins */
};

bool exits_find_deferred(const struct binary *binary, const struct flow *flow,
			 struct deferred_exit *exit);
bool exits_deferred_covers(const struct flow *flow, const struct deferred_exit *exit, u64 ret);
