/* SPDX-License-Identifier: MIT */
/* The live table of routes or statements: those with overdue operations first, then the busiest. */
#pragma once

#include "report/screen.h"
#include "traffic/listeners.h"
#include "traffic/breakdown.h"

#define TOP_COLUMNS 19

struct top {
	const struct traffic_type *type;
	const struct traffic_settings *settings;
	struct column columns[TOP_COLUMNS];
	char layout[128];
	struct row_type row;
	struct screen screen;
};

int top_init(struct top *top, const struct traffic_type *type,
	     const struct traffic_settings *settings);

/* Prints what @breakdown has counted during @period, and empties it. */
int top_report(struct top *top, struct breakdown *breakdown, struct listeners *listeners,
	       const struct period *period);
