/* SPDX-License-Identifier: MIT */
/* The table of routes, busiest first. */
#pragma once

#include "route_hist.h"

/* @layout names the columns, or is NULL for the usual ones. */
int top_configure(const char *layout, bool shows_gc);

/* Prints what @hists has counted during @period, and empties it. */
int top_report(struct route_hists *hists, const struct period *period);
