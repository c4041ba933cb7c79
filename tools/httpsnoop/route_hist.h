/* SPDX-License-Identifier: MIT */
/* Latency by role, method and route, in bounded memory. All zeroes is an empty one. */
#pragma once

#include "report/series.h"
#include "route.h"

struct route_hists {
	struct series_set set;
	struct route_tree trees[2]; /* by role */
	struct map templates;	    /* the routes that are never folded */
	struct buf folded;
	u64 left_out; /* requests with no latency to add, since the last report */
};

/* When @route makes a segment fold, what was counted under its earlier values moves along. */
void route_hists_add(struct route_hists *hists, enum http_role role, struct value method,
		     struct slice route, bool is_template, u64 latency);

int route_hists_report(struct route_hists *hists, const struct period *period);
void route_hists_free(struct route_hists *hists);
