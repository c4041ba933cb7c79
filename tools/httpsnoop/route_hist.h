/* SPDX-License-Identifier: MIT */
/* Latency by role, method and route, in bounded memory. All zeroes is an empty one. */
#pragma once

#include "report/series.h"
#include "route.h"

enum {
	KEY_ROLE,
	KEY_METHOD,
	KEY_ROUTE,
	KEY_COUNT
};

/* One request, as it is counted. */
struct route_sample {
	enum http_role role;
	struct value method;
	struct value route;
	bool is_template;
	bool is_error;
	struct value latency; /* unknown unless it was complete */
	struct value gc;
};

/* What a series of latencies leaves out, for each that has had a request since the last report. */
struct route_tally {
	struct series *series;
	u64 requests, errors;
	struct hist gc;
	u64 latency_with_gc; /* of the requests in @gc */
};

struct route_hists {
	struct series_set set;
	struct map tallies;	    /* by the address of the series */
	struct route_tree trees[2]; /* by role */
	struct map templates;	    /* those of the series that are never folded */
	struct buf folded;
};

/* When its route makes a segment fold, what was counted under its earlier values moves along. */
void route_hists_add(struct route_hists *hists, const struct route_sample *sample);

/* The share of the route's latency that was spent in pauses. */
double route_tally_gc_percent(const struct route_tally *tally);

/* Both empty the histograms, and keep what is known of the routes. */
int route_hists_report(struct route_hists *hists, const struct period *period);
void route_hists_clear(struct route_hists *hists);

void route_hists_free(struct route_hists *hists);
