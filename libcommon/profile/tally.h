/* SPDX-License-Identifier: MIT */
/* A profile's weight by function and by line. It stays exact when the tree has no more room. */
#pragma once

#include "stack/stack.h"

/* The two ways in which a stack is charged to one of its functions. */
enum charge {
	CHARGE_SELF, /* to the innermost */

	/*
	 * To the innermost that is the program's own code: a script's or Go's, or in a stack with
	 * neither, the innermost user frame.
	 */
	CHARGE_CALLER,
	CHARGE_COUNT,
};

struct tally {
	const struct frame *frame; /* a merged one */
	u64 total;		   /* of the stacks that it is in, however often */
	u64 last_stack;		   /* the number of the last of them */
	struct charged {
		u64 weight;
		const struct frame *hottest_line; /* or NULL */
		u64 line_weight;
	} charged[CHARGE_COUNT];
};

/* All zeroes is empty. The limits on frames bound its size. */
struct tallies {
	struct map functions; /* struct tally */
	struct map lines;     /* a weight for each enum charge */
	u64 stack_count;
};

/* @frames are innermost first, and there is at least one. */
void tallies_add(struct tallies *tallies, const struct frame *const *frames, size_t depth,
		 u64 weight);
void tallies_free(struct tallies *tallies);
