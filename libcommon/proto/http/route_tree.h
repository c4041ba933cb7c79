/* SPDX-License-Identifier: MIT */
/*
 * Finds the segments of routes that take endless values, such as the name in /users/bob, and
 * *folds* them: their rare values become "*". A value is *steady* once it has had
 * ROUTE_STEADY_HITS requests, and then keeps or regains a route of its own.
 */
#pragma once

#include "proto/http/exchange.h"
#include "util/map.h"

#define ROUTE_FANOUT_MAX 64 /* values that a segment may take before it is folded */
#define ROUTE_STEADY_HITS 16
#define ROUTE_STEADY_MAX 128	  /* steady values of a folded segment; the busiest stay */
#define ROUTE_NODES_MAX 8192	  /* distinct prefixes of routes; the rarest are forgotten */
#define ROUTE_CANDIDATES_MAX 4096 /* folded values whose requests are still counted */

/* All zeroes is an empty one. */
struct route_tree {
	struct map nodes;
	struct map candidates;
	struct buf key; /* private */
	u64 last_id;
	unsigned int folds; /* when this grows, routes given out earlier may fold further */
};

/*
 * Counts @hits on @route, and appends it to @folded with "*" for each folded value. Returns 1 if
 * all its values are steady, 0 if a later call may well give another result, or -ENOMEM.
 */
int route_fold(struct route_tree *tree, struct buf *folded, struct slice route, u64 hits);

/* Ends a period: past requests count for less, and a segment with no more rare values unfolds. */
void route_tree_age(struct route_tree *tree);

void route_tree_free(struct route_tree *tree);
