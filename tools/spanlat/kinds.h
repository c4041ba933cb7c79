/* SPDX-License-Identifier: MIT */
/* The kinds of span: which probes begin and end one, and what to fetch at each. */
#pragma once

#include "trace/fetch.h"
#include "trace/module.h"

#define KINDS_MAX 4096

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
	struct pick pick;	     /* says where; span_site_add() fills in the rest */
};

/* Decides which end gives each argument that the user did not place, by what @start has. */
void kind_settle(struct kind *kind, const struct site_args *start);

int span_site_add(struct module *module, struct span_site *site);

/* The same at a probe. The starts of a kind must be added before its ends. */
int span_probe_add(struct module *module, const struct usdt *usdt, struct span_site site);
