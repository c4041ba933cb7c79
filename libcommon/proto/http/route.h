/* SPDX-License-Identifier: MIT */
/* From URLs, which are endless, to routes, which are few. */
#pragma once

#include "proto/http/exchange.h"
#include "util/map.h"

#define ROUTE_FANOUT_MAX 64  /* values that one segment may take before it is folded */
#define ROUTE_NODES_MAX 8192 /* distinct beginnings of routes */

/* The path in a request's target: no scheme, host, query or fragment. */
struct slice url_path(struct slice url);

/* Whether a query or a fragment follows the path. */
bool url_has_query(struct slice url);

/*
 * Appends the route of @url to @route: the first of @templates that its path matches, and then
 * returns true; or else the path, with ":id" for each segment that looks like one.
 *
 * In a template ":name", "{name}" and "*" match any one segment, and a final "**" all the rest.
 */
bool route_of(struct buf *route, struct slice url, const strings_t *templates);

/* The routes seen so far, to tell which segments take too many values. All zeroes is empty. */
struct route_tree {
	struct map nodes;
	unsigned int folds; /* when this grows, routes given out earlier may fold further */
};

/*
 * Counts @hits on @route and appends it to @folded, with "*" for each segment that has taken too
 * many values. Values that were in steady use by then are spared. Fails with -ENOSPC, and no
 * message, when the tree has no room for the route.
 */
int route_fold(struct route_tree *tree, struct buf *folded, struct slice route, u64 hits);
void route_tree_free(struct route_tree *tree);
