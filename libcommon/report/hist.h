/* SPDX-License-Identifier: MIT */
/* A histogram of 64-bit values; all zeroes is empty. Each power of two in use takes 1 KB. */
#pragma once

#include "bpf/include/cell.h"
#include "util/base.h"

struct hist {
	u64 count;
	__uint128_t sum __attribute__((packed, aligned(8)));
	u64 min, max;
	u64 *pages[CELL_PAGES];
};

int hist_add(struct hist *hist, u64 value);

/* Adds values that were counted elsewhere. */
int hist_add_cell(struct hist *hist, const struct cell_count *counted);

int hist_merge(struct hist *into, const struct hist *from);

/* Moves @cell on to the first cell that holds anything, and returns its count; 0 past the last. */
u64 hist_next(const struct hist *hist, u32 *cell);

/* These need a histogram that is not empty. @per_mille is 500 for the median. */
u64 hist_percentile(const struct hist *hist, unsigned int per_mille);
double hist_mean(const struct hist *hist);
double hist_stdev(const struct hist *hist);

/* The value that represents @cell: its middle, kept within the minimum and maximum. */
u64 hist_middle(const struct hist *hist, u32 cell);

/* Empties @hist and frees its memory. */
void hist_clear(struct hist *hist);
