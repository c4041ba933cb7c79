// SPDX-License-Identifier: MIT
/* Draws histograms as text. */
#include "report/layout.h"

#include <math.h>
#include <stdio.h>

#include "report/format.h"

#define LOG2_BAR 52
#define LINEAR_BAR 40

static void put_figure(struct buf *out, const char *name, double value, bool is_time)
{
	buf_printf(out, " %s ", name);
	if (is_time)
		format_duration(out, value);
	else
		buf_printf(out, "%.*f", value == floor(value) ? 0 : 2, value);
}

void layout_summary(struct buf *out, const struct hist *hist, bool is_time)
{
	static const unsigned int percents[] = { 50, 80, 95, 99 };

	buf_printf(out, "samples %llu", hist->count);
	put_figure(out, "min", (double)hist->min, is_time);
	put_figure(out, "max", (double)hist->max, is_time);
	put_figure(out, "mean", hist_mean(hist), is_time);
	put_figure(out, "stdev", hist_stdev(hist), is_time);
	array_for_each(percent, percents) {
		char name[8];

		snprintf(name, sizeof(name), "p%u", *percent);
		put_figure(out, name, (double)hist_percentile(hist, *percent * 10), is_time);
	}
	buf_putc(out, '\n');
}

static void put_bar(struct buf *out, char mark, size_t length, size_t width)
{
	buf_fill(out, out->len, mark, length);
	buf_fill(out, out->len, ' ', width - length);
}

static void put_power(struct buf *out, unsigned int exponent)
{
	buf_printf(out, "%u", 1U << exponent % 10);
	if (exponent >= 10)
		buf_putc(out, "KMGTPE"[exponent / 10 - 1]);
}

/* Row 0 holds zero, and row n the values of n bits. */
static void put_range(struct buf *out, unsigned int row)
{
	size_t from = out->len;

	if (row < 2) {
		buf_printf(out, "[%u]", row);
	} else {
		buf_putc(out, '[');
		put_power(out, row - 1);
		buf_puts(out, ", ");
		put_power(out, row);
		buf_putc(out, ')');
	}
	buf_fill(out, out->len, ' ', 16 - (out->len - from));
}

void layout_log2(struct buf *out, const struct hist *hist, bool is_time)
{
	u64 unit = is_time ? format_unit_ns() : 1;
	u64 counts[65] = {}, most = 1, count;
	unsigned int first = 64, last = 0;

	for (u32 cell = 0; (count = hist_next(hist, &cell)); cell++) {
		u64 value = hist_middle(hist, cell) / unit;
		unsigned int row = value ? 64 - __builtin_clzll(value) : 0;

		counts[row] += count;
		most = max(most, counts[row]);
		first = min(first, row);
		last = row;
	}
	for (unsigned int row = first; row <= last; row++) {
		put_range(out, row);
		buf_printf(out, "%8llu |", counts[row]);
		put_bar(out, '@', (__uint128_t)counts[row] * LOG2_BAR / most, LOG2_BAR);
		buf_puts(out, "|\n");
	}
}

struct linear {
	const struct hist *hist;
	double unit;
	const char *suffix;
	int width, decimals;
	u32 next_cell;
	u64 seen;
};

/* A row for what is left up to @last_cell, labelled with its upper bound. */
static void put_linear_row(struct buf *out, struct linear *rows, u32 last_cell)
{
	const struct hist *hist = rows->hist;
	u64 bound = min(cell_last(last_cell), hist->max), total = 0, count;

	for (u32 cell = rows->next_cell; (count = hist_next(hist, &cell)) && cell <= last_cell;
	     cell++)
		total += count;
	rows->next_cell = last_cell + 1;
	rows->seen += total;
	buf_printf(out, "%*.*f%s | ", rows->width, rows->decimals, (double)bound / rows->unit,
		   rows->suffix);
	put_bar(out, '*', ((__uint128_t)total * LINEAR_BAR + hist->count - 1) / hist->count,
		LINEAR_BAR);
	/* Rounded down, so that only the last row says 100. */
	buf_printf(out, " | %5.1fth %%-ile\n",
		   floor((double)rows->seen * 1000 / (double)hist->count) / 10);
}

void layout_linear(struct buf *out, const struct hist *hist, bool is_time, unsigned int row_count)
{
	u64 range = hist_percentile(hist, 990) - hist->min;
	double step = max((double)range / row_count, (double)hist->min / CELLS_PER_PAGE / 2);
	struct linear rows = {
		.hist = hist,
		.unit = is_time ? (double)format_unit_ns() : 1,
		.suffix = is_time ? format_unit_suffix() : "",
	};

	/* Enough decimals that rounding moves a bound by a small part of a row at most. */
	while (max(step / 10, 1) * pow(10, rows.decimals) < rows.unit)
		rows.decimals++;
	rows.width = snprintf(NULL, 0, "%.*f", rows.decimals, (double)hist->max / rows.unit);
	for (unsigned int i = 1; i <= row_count; i++) {
		u32 cell = cell_of(hist->min + (u64)((__uint128_t)range * i / row_count));

		if (cell >= rows.next_cell)
			put_linear_row(out, &rows, cell);
	}
	if (rows.seen < hist->count)
		put_linear_row(out, &rows, cell_of(hist->max));
}
