// SPDX-License-Identifier: MIT
/* Adds values to a histogram, and computes its statistics. */
#include "report/hist.h"

#include <math.h>
#include <stdlib.h>

#include "util/log.h"

static int count_cell(struct hist *hist, u32 cell, u64 count, u64 least, u64 most)
{
	u64 **page = &hist->pages[cell / CELLS_PER_PAGE];

	if (!*page)
		*page = calloc(CELLS_PER_PAGE, sizeof(**page));
	if (!*page)
		return fail_memory();
	(*page)[cell % CELLS_PER_PAGE] += count;
	hist->min = hist->count ? min(hist->min, least) : least;
	hist->max = max(hist->max, most);
	hist->count += count;
	return 0;
}

int hist_add(struct hist *hist, u64 value)
{
	int err = count_cell(hist, cell_of(value), 1, value, value);

	if (!err)
		hist->sum += value;
	return err;
}

int hist_add_cell(struct hist *hist, const struct cell_count *counted)
{
	u32 cell = cell_of(counted->min);
	int err = count_cell(hist, cell, counted->count, counted->min, counted->max);

	if (!err)
		hist->sum += (__uint128_t)counted->count * cell_low(cell) + counted->excess;
	return err;
}

int hist_merge(struct hist *into, const struct hist *from)
{
	u64 count;

	for (u32 cell = 0; (count = hist_next(from, &cell)); cell++) {
		if (count_cell(into, cell, count, from->min, from->max))
			return -ENOMEM;
	}
	into->sum += from->sum;
	return 0;
}

u64 hist_next(const struct hist *hist, u32 *cell)
{
	for (; *cell < CELL_COUNT; ++*cell) {
		const u64 *page = hist->pages[*cell / CELLS_PER_PAGE];

		if (!page)
			*cell |= CELLS_PER_PAGE - 1;
		else if (page[*cell % CELLS_PER_PAGE])
			return page[*cell % CELLS_PER_PAGE];
	}
	return 0;
}

u64 hist_middle(const struct hist *hist, u32 cell)
{
	u64 middle = cell_low(cell) + (cell_last(cell) - cell_low(cell)) / 2;

	return min(max(middle, hist->min), hist->max);
}

u64 hist_percentile(const struct hist *hist, unsigned int per_mille)
{
	u64 rank = ((__uint128_t)hist->count * per_mille + 999) / 1000;
	u64 seen = 0, count;

	if (rank <= 1 || rank >= hist->count)
		return rank <= 1 ? hist->min : hist->max;
	for (u32 cell = 0; (count = hist_next(hist, &cell)); cell++) {
		seen += count;
		if (seen >= rank)
			return hist_middle(hist, cell);
	}
	return hist->max;
}

double hist_mean(const struct hist *hist)
{
	return (double)hist->sum / (double)hist->count;
}

/* From the cells, because a sum of squared nanoseconds overflows at 4.3 s. */
double hist_stdev(const struct hist *hist)
{
	double mean = hist_mean(hist), squares = 0;
	u64 count;

	for (u32 cell = 0; (count = hist_next(hist, &cell)); cell++) {
		double distance = (double)hist_middle(hist, cell) - mean;

		squares += distance * distance * (double)count;
	}
	return sqrt(squares / (double)hist->count);
}

void hist_clear(struct hist *hist)
{
	array_for_each(page, hist->pages)
		free(*page);
	*hist = (struct hist){};
}
