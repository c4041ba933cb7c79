/* SPDX-License-Identifier: MIT */
/* The kinds of span: which probes begin and end one, and what to fetch at each. */
#pragma once

#include "probe/symbols.h"
#include "trace/fetch.h"
#include "trace/module.h"

struct kind {
	u32 tag;
	const char *label;     /* NULL if each span carries its name */
	const char *qualified; /* provider:stem; the label, once two kinds have the same stem */
	u32 args_at_end;       /* a bit for each of options.args */
	bool by_at_end;
	bool is_settled; /* the two above are */
	char stem[];
};

/* Finds or adds the kind that is known by @qualified. NULL is a failure. */
struct kind *kind_get(const char *qualified, const char *label);
const struct kind *kind_of_tag(u32 tag);
void kinds_free(void);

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
int span_probe_add(struct module *module, const struct usdt *usdt, struct span_site site);

/* Adds both ends of a function. Fails as call_sites_add() does. */
int span_call_add(struct module *module, struct kind *kind, const struct wanted_function *function,
		  enum calling_convention convention);

/* Whether any span is timed between two traps, rather than by the process itself. */
bool kinds_have_traps(void);
