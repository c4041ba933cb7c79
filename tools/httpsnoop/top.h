/* SPDX-License-Identifier: MIT */
/* The table of routes, those with overdue requests first and then the busiest. */
#pragma once

#include "queues.h"
#include "report/row.h"
#include "report/screen.h"
#include "route_hist.h"
#include "settings.h"

struct top {
	struct row_type row;
	struct screen screen;
	bool has_gc;
	const char *columns; /* the user's, or NULL */
};

int top_init(struct top *top, const struct settings *settings);

/* Prints what @hists has counted during @period, and empties it. */
int top_report(struct top *top, struct route_hists *hists, struct queues *queues,
	       const struct period *period);
