/* SPDX-License-Identifier: MIT */
/*
 * Latency by role, method and route, in bounded memory. A request whose route may yet be folded, or
 * unfolded, is held back for a while, so that a busy route has even its first requests.
 */
#pragma once

#include "report/series.h"
#include "proto/http/route.h"
#include "proto/http/route_tree.h"

#define ROUTE_HELD_MAX 4096

enum {
	KEY_ROLE,
	KEY_METHOD,
	KEY_ROUTE,
	KEY_COUNT
};

/* One request, as it is counted. Only its method and route may point to what does not last. */
struct route_sample {
	enum role role;
	struct value method;
	struct value route;
	bool is_template;
	const char *failure;  /* the reason, or NULL */
	struct value latency; /* unknown unless it was complete */
	struct value queue;
	struct value gc;
};

/* What each series has beside its latencies, since the last report. */
struct route_tally {
	u64 requests, errors;
	struct hist gc;
	u64 latency_with_gc;	/* of the requests in @gc */
	u64 queue;		/* the time that complete requests lay unread */
	u64 latency_with_queue; /* of the requests for which that is known */
	u64 open;
	u64 oldest;	  /* the greatest age among the open ones; 0 if none is known */
	bool is_template; /* so it is never folded */
};

/* All zeroes is an empty one. */
struct route_hists {
	struct series_set set;
	struct route_tree trees[2]; /* by role */
	struct map held;	    /* struct held_sample, oldest first */
	struct buf folded;
	u64 held_count, aged_at;
	unsigned int folds_seen;
};

static inline struct route_tally *tally_of(const struct series *series)
{
	return series_extra(series);
}

void route_hists_add(struct route_hists *hists, const struct route_sample *sample);

/* Counts a request that is open, for the next report. @age is 0 if it is unknown. */
void route_hists_add_open(struct route_hists *hists, const struct route_sample *sample, u64 age);

/* Counts one in the gauge of --metrics, which the caller has zeroed. */
void route_hists_gauge_open(struct route_hists *hists, const struct route_sample *sample);

/* Keeps --metrics current between reports. */
void route_hists_tick(struct route_hists *hists);

/* Brings @hists->set up to date and within its limit. Call it before reading the set. */
void route_hists_settle(struct route_hists *hists);

/* The share of the route's latency that was spent in pauses. */
double route_tally_gc_percent(const struct route_tally *tally);

/* Both empty the histograms, and keep what is known of the routes. */
int route_hists_report(struct route_hists *hists, const struct period *period);
void route_hists_clear(struct route_hists *hists);

void route_hists_free(struct route_hists *hists);
