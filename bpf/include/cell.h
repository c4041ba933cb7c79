/* SPDX-License-Identifier: MIT */
/*
 * The cells of a histogram, for BPF programs and user space alike. Each power of two is split
 * into 128, so the middle of a cell is within 0.4% of all in it. Values under 256 are exact.
 */
#pragma once

#include <linux/types.h>

#define CELL_BITS 7
#define CELLS_PER_PAGE (1U << CELL_BITS)
#define CELL_PAGES (64 - CELL_BITS + 1)
#define CELL_COUNT (CELL_PAGES * CELLS_PER_PAGE)

/* Values that fell into one cell. */
struct cell_count {
	__u64 count;
	__u64 excess; /* their sum above the cell's low edge, which is far slower to overflow */
	__u64 min;
	__u64 max;
};

/* BPF cannot count leading zeroes, and every branch here would double the verifier's paths. */
static inline __u32 cell_shift_of(__u64 value)
{
	__u64 rest = value >> (CELL_BITS + 1);
	__u32 shift = 0;

	for (__u32 step = 32; step; step /= 2) {
		__u32 taken = (-(rest >> step) >> 63) * step;

		rest >>= taken;
		shift += taken;
	}
	return shift + rest;
}

static inline __u32 cell_of(__u64 value)
{
	__u32 shift = cell_shift_of(value);

	return shift * CELLS_PER_PAGE + (value >> shift);
}

static inline __u32 cell_shift(__u32 cell)
{
	return cell < CELLS_PER_PAGE ? 0 : cell / CELLS_PER_PAGE - 1;
}

/* The smallest and the largest value in @cell. */
static inline __u64 cell_low(__u32 cell)
{
	return (__u64)(cell - cell_shift(cell) * CELLS_PER_PAGE) << cell_shift(cell);
}

static inline __u64 cell_last(__u32 cell)
{
	return cell_low(cell) + ((1ULL << cell_shift(cell)) - 1);
}
