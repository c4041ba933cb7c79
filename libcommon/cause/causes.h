/* SPDX-License-Identifier: MIT */
/*
 * Adds up the explanations of the operations that have one key, such as a route, and ranks their
 * *causes*. A cause is one reason under one function of the program's own.
 */
#pragma once

#include "cause/explanation.h"
#include "cause/whereabouts.h"

#define REASONS_MAX 64		/* with labels, of one key; further calls lose their statements */
#define REASON_FUNCTIONS_MAX 64 /* of one reason */
#define REASON_STACKS_MAX 4096	/* the same, with @keeps_stacks */
#define CAUSES_MAX 16384	/* reasons and functions of all keys together */
#define STUCK_PLACES_MAX 16	/* of one key */

/* An amount for each range of latencies, in order, from which that of the slow tail is found. */
typedef VEC(struct band {
	u32 index;
	u64 amount;
}) bands_t;

/* Open operations that are at the same place. */
struct stuck {
	struct whereabouts where;
	u64 count;
	u64 oldest; /* the greatest age, or 0 if none is known */
};

/* All zeroes is an empty one. */
struct causes {
	bool keeps_stacks; /* each stack is a cause of its own, as in a profile */
	u64 count;
	bands_t operations, latency;
	struct map reasons;
	VEC(struct stuck) stuck;
};

void causes_add(struct causes *causes, const struct explanation *explanation);
void causes_add_stuck(struct causes *causes, const struct stuck *stuck);

/* Adds @from to @into, and empties it. */
void causes_merge(struct causes *into, struct causes *from);
void causes_free(struct causes *causes);

/* Its references are borrowed from the struct causes. */
struct cause {
	struct reason reason;
	const struct kept_stack *stack; /* a typical one, or NULL */
	u64 total_ns;
	double share, tail_share; /* of the key's latency, and of that of its slowest tenth */
	u64 operations;		  /* that spent time for its reason */
	double calls;		  /* for each of those */
	enum attribution attribution;
};

static inline struct cause cause_of_whereabouts(const struct whereabouts *where)
{
	return (struct cause){ where->reason, where->stack, .attribution = where->attribution };
}

typedef VEC(struct cause) ranking_t;

/* The largest first. The caller frees it. */
ranking_t causes_rank(const struct causes *causes);
