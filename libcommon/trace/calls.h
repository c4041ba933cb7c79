/* SPDX-License-Identifier: MIT */
/* Sites at both ends of a function. probe/function.h says why no return probe is among them. */
#pragma once

#include "probe/function.h"
#include "probe/symbols.h"
#include "trace/site.h"

/*
 * Adds @entry where @function begins, and @exit at each instruction that returns from it; either
 * may be NULL. Their addresses are filled in here. To pair the two, compare the stack pointers, or
 * in Go the goroutines: other functions can reach a return that is_shared_return.
 *
 * Returns -ENOEXEC, and adds nothing, if the function's code cannot be followed, or if its first
 * instruction is in a loop.
 */
int call_sites_add(struct producer *producer, struct binary *binary,
		   const struct wanted_function *function, const struct pick *entry,
		   const struct pick *exit);

/* The search and the checks of call_sites_add(), for a caller that chooses among the sites. */
int call_find_edges(struct binary *binary, const struct wanted_function *function,
		    const char *label, bool needs_returns, struct function_edges *edges);

/*
 * Adds only @entry, whose address is the function's first instruction or a later one of its
 * prologue. Returns -ENOEXEC if that is in a loop.
 */
int call_entry_add(struct producer *producer, struct binary *binary,
		   const struct wanted_function *function, const struct pick *entry);
