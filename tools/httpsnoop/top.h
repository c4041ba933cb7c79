/* SPDX-License-Identifier: MIT */
/* The table of routes, busiest first. */
#pragma once

#include "report/row.h"
#include "report/screen.h"
#include "route_hist.h"
#include "settings.h"

struct top {
	struct row_type row;
	struct screen screen;
	bool has_gc;
};

int top_init(struct top *top, const struct settings *settings);

/* Prints what @hists has counted during @period, and empties it. */
int top_report(struct top *top, struct route_hists *hists, const struct period *period);
