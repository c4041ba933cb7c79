/* SPDX-License-Identifier: MIT */
/*
 * A *kind* of span is one pair of probes, or one function. This adds the sites at its two ends, and
 * decides what is fetched at each.
 */
#pragma once

#include "bpf/spanlat/spanlat.h"
#include "probe/symbols.h"
#include "trace/counters.h"
#include "trace/fetch.h"
#include "trace/tags.h"

#define SPAN_PROGRAM "span_edge"

struct kind {
	u32 tag;
	const char *label;     /* NULL if each span carries its name */
	const char *qualified; /* provider:stem; the label, once two kinds have the same stem */
	u32 args_at_end;       /* a bit for each of options.args */
	bool by_at_end;
	bool is_settled; /* the two fields above have been decided */
	char stem[];
};

struct kinds {
	struct producer *producer;
	struct counters *counters; /* or NULL */
	struct tags tags;	   /* struct kind, by qualified name */
	bool has_traps; /* some span is timed between two traps, not by the process itself */
};

/* Finds or adds the kind that is known by @qualified. NULL is a failure. */
struct kind *kind_get(struct kinds *kinds, const char *qualified, const char *label);

/* One end of a span. */
struct span_site {
	struct kind *kind;
	bool is_end;
	struct site_args args;
	const struct arg *id, *name; /* those that the probes themselves carry, or NULL */
	u32 role;		     /* enum span_role, beyond what follows from the above */
	struct pick pick;	     /* says where; the rest is filled in */
};

/* The starts of a kind must be added before its ends. */
int span_probe_add(struct kinds *kinds, const struct usdt *usdt, struct span_site site);

/* Adds both ends of a function. Fails as call_sites_add() does. */
int span_call_add(struct kinds *kinds, struct binary *binary,
		  const struct wanted_function *function);
