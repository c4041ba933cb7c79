// SPDX-License-Identifier: MIT
/* --top: one row for each route, redrawn every interval. */
#include "top.h"

#include <math.h>

#include "report/format.h"
#include "report/output.h"
#include "report/totals.h"
#include "util/clock.h"

#define FIGURES "RATE,ERRORS,P50,P95,P99,MAX"
#define NAMES "ROLE,METHOD,ROUTE"
#define FRAME_LINES 3 /* the title, the header, and the count of routes that do not fit */

static const struct column columns[] = {
	{ "time" },
	{ "interval_ns" },
	{ "role", "ROLE", -6 },
	{ "method", "METHOD", -6 },
	{ "route", "ROUTE", -20 },
	{ "count", "COUNT", 7 },
	{ "rate", "RATE", 7 },
	{ "errors", "ERRORS", 6 },
	{ "p50", "P50", 7 },
	{ "p95", "P95", 7 },
	{ "p99", "P99", 7 },
	{ "max", "MAX", 7 },
	{ "gc_ns" },
	{ "gc_percent", "GC%", 5 },
};

int top_init(struct top *top, const struct settings *settings)
{
	*top = (struct top){ ROW_TYPE("route", columns,
				      settings->gc ? FIGURES ",GC%," NAMES : FIGURES "," NAMES),
			     .has_gc = settings->gc };
	return row_set_layout(&top->row, settings->columns ?: top->row.layout);
}

static double per_second(u64 count, const struct period *period)
{
	return (double)count * NS_PER_SEC / (double)max(period->end - period->start, 1ULL);
}

static struct value value_tenths(double figure)
{
	return figure < 1000 ? value_float(round(figure * 10) / 10) : value_uint(llround(figure));
}

/* Text is in whichever unit is shortest, to leave room for the route; @cell holds it. */
static struct value value_percentile(const struct hist *hist, unsigned int per_mille,
				     struct buf *cell)
{
	u64 ns;

	if (!hist->count)
		return value_unknown();
	ns = per_mille == 1000 ? hist->max : hist_percentile(hist, per_mille);
	if (output.json)
		return value_duration(ns);
	format_duration(cell, (double)ns);
	return value_bytes(cell->data, cell->len, false);
}

static struct value value_gc(const struct top *top, const struct route_tally *tally,
			     struct value figure)
{
	return !top->has_gc ? (struct value){} : tally->gc.count ? figure : value_unknown();
}

static void print_route(struct top *top, const struct series *series, const struct period *period)
{
	const struct route_tally *tally = tally_of(series);
	struct buf cells[4] = {};
	const struct value values[ARRAY_SIZE(columns)] = {
		value_time(period->end),
		value_duration(period->end - period->start),
		series->key[KEY_ROLE],
		series->key[KEY_METHOD],
		series->key[KEY_ROUTE],
		value_uint(tally->requests),
		value_tenths(per_second(tally->requests, period)),
		value_uint(tally->errors),
		value_percentile(&series->hist, 500, &cells[0]),
		value_percentile(&series->hist, 950, &cells[1]),
		value_percentile(&series->hist, 990, &cells[2]),
		value_percentile(&series->hist, 1000, &cells[3]),
		value_gc(top, tally, value_duration((u64)tally->gc.sum)),
		value_gc(top, tally, value_tenths(route_tally_gc_percent(tally))),
	};

	row_print(&top->row, values);
	array_for_each(cell, cells)
		buf_free(cell);
}

static void print_title(const struct route_hists *hists, const struct period *period)
{
	struct buf *out = output_buf();
	u64 requests = 0, errors = 0;

	map_for_each(struct series, series, &hists->set.map) {
		requests += tally_of(series)->requests;
		errors += tally_of(series)->errors;
	}
	buf_puts(out, screen_is_live() ? "" : "\n");
	format_time_of_day(out, period->end);
	buf_printf(out, "  %llu request%s, %.1f/s, %llu error%s", requests, plural(requests),
		   per_second(requests, period), errors, plural(errors));
	if (totals.lost)
		buf_printf(out, "; %llu lost so far", totals.lost);
	buf_putc(out, '\n');
}

static int compare_busyness(const void *a, const void *b)
{
	const struct series *first = *(void *const *)a, *second = *(void *const *)b;

	return compare_numbers(tally_of(second)->requests, tally_of(first)->requests) ?:
		       series_compare_keys(first, second);
}

int top_report(struct top *top, struct route_hists *hists, const struct period *period)
{
	VEC(const struct series *) routes = {};
	size_t lines, shown;
	int err = 0;

	map_for_each(struct series, series, &hists->set.map) {
		if (!err && tally_of(series)->requests)
			err = vec_push(&routes, series);
	}
	/* What is left of the last interval should not wipe out the table before it. */
	if (period->is_last && !routes.len)
		return err;
	vec_sort(&routes, compare_busyness);
	lines = screen_begin(&top->screen);
	shown = routes.len + FRAME_LINES - 1 <= lines ? routes.len :
							lines - min(lines, (size_t)FRAME_LINES);
	if (!output.json)
		print_title(hists, period);
	for (size_t i = 0; i < shown; i++)
		print_route(top, routes.items[i], period);
	if (shown < routes.len)
		buf_printf(output_buf(), "and %zu more\n", routes.len - shown);
	screen_end(&top->screen);
	vec_free(&routes);
	route_hists_clear(hists);
	return err;
}
