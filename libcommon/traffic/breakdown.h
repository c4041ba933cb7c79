/* SPDX-License-Identifier: MIT */
/*
 * Counts and latencies by role, group and name, in bounded memory. A reading whose name is a path
 * that may yet be folded, or unfolded, is held back for a while, so that a busy route has even its
 * first requests.
 */
#pragma once

#include "cause/causes.h"
#include "proto/http/route_tree.h"
#include "report/series.h"
#include "traffic/traffic.h"

#define READINGS_HELD_MAX 4096

enum {
	KEY_ROLE,
	KEY_GROUP,
	KEY_NAME,
	KEY_COUNT
};

/* What each series has beside its latencies, since the last report. */
struct key_tally {
	u64 count, errors;
	struct hist gc;
	u64 latency_with_gc;	/* of the operations in @gc */
	u64 queue;		/* the time that complete operations lay unread */
	u64 latency_with_queue; /* of the operations for which that is known */
	u64 open;
	u64 oldest; /* the greatest age among the open ones; 0 if none is known */
	struct causes causes;
	bool is_final; /* so it is never folded */
};

/* With only @type set, it is empty. */
struct breakdown {
	const struct traffic_type *type;
	struct series_set set;
	struct route_tree trees[2]; /* by role */
	struct map held;	    /* struct held_reading, oldest first */
	struct buf folded;
	u64 held_count, aged_at;
	unsigned int folds_seen;
};

static inline struct key_tally *tally_of(const struct series *series)
{
	return series_extra(series);
}

void breakdown_add(struct breakdown *breakdown, const struct reading *reading);

/* Counts an operation that is open, for the next report. @age is 0 if it is unknown. */
void breakdown_add_open(struct breakdown *breakdown, const struct reading *reading, u64 age);

/* Notes where an open operation is stuck, for the next report. */
void breakdown_add_stuck(struct breakdown *breakdown, const struct reading *reading,
			 const struct stuck *stuck);

/* Counts one in the gauge of --metrics, which the caller has zeroed. */
void breakdown_gauge_open(struct breakdown *breakdown, const struct reading *reading);

/* Keeps --metrics current between reports. */
void breakdown_tick(struct breakdown *breakdown);

/* Brings @breakdown->set up to date and within its limit. Call it before reading the set. */
void breakdown_settle(struct breakdown *breakdown);

/* The share of the key's latency that was spent in pauses. */
double key_tally_gc_percent(const struct key_tally *tally);

/* The report of --why. It leaves the histograms as they are. */
int breakdown_report_causes(struct breakdown *breakdown, const struct period *period);

/* Both empty the histograms, and keep what is known of the routes. */
int breakdown_report(struct breakdown *breakdown, const struct period *period);
void breakdown_clear(struct breakdown *breakdown);

void breakdown_free(struct breakdown *breakdown);
