/* SPDX-License-Identifier: MIT */
/* The text report of --by: a row for each value, with the largest total time first. */
#pragma once

#include "report/series.h"

/* Prints the first --rows of @histograms and a row for the rest, and empties them all. */
int table_print(struct series_set *histograms, const struct metric *metrics);
