// SPDX-License-Identifier: MIT
/* --top: one row for each route, redrawn every interval. */
#include "top.h"

#include <math.h>

#include "report/format.h"
#include "report/output.h"
#include "report/totals.h"
#include "util/clock.h"

#define LAYOUT(percentiles, gc) \
	"RATE,ERRORS,OPEN,OLDEST," percentiles ",QUEUE%," gc "ROLE,METHOD,ROUTE"
#define WIDE_MIN 100  /* in a narrower terminal, P95 and MAX leave their room to the route */
#define FRAME_LINES 3 /* the title, the header, and the count of routes that do not fit */

static const struct column columns[] = {
	{ "time" },
	{ "interval_ns" },
	{ "role", "ROLE", -6 },
	{ "method", "METHOD", -6 },
	{ "route", "ROUTE", -20 },
	{ "count", "COUNT", 7 },
	{ "rate", "RATE", 6 },
	{ "errors", "ERRORS", 6 },
	{ "open", "OPEN", 4 },
	{ "oldest_ns", "OLDEST", 7 },
	{ "p50", "P50", 7 },
	{ "p95", "P95", 7 },
	{ "p99", "P99", 7 },
	{ "max", "MAX", 7 },
	{ "queue_ns" },
	{ "queue_percent", "QUEUE%", 6 },
	{ "gc_ns" },
	{ "gc_percent", "GC%", 5 },
};

static int choose_layout(struct top *top)
{
	static const char *const layouts[2][2] = {
		{ LAYOUT("P50,P95,P99,MAX", ""), LAYOUT("P50,P95,P99,MAX", "GC%,") },
		{ LAYOUT("P50,P99", ""), LAYOUT("P50,P99", "GC%,") },
	};
	bool is_narrow = top->screen.size.ws_col && top->screen.size.ws_col < WIDE_MIN;

	return row_set_layout(&top->row, top->columns ?: layouts[is_narrow][top->has_gc]);
}

int top_init(struct top *top, const struct settings *settings)
{
	*top = (struct top){ ROW_TYPE("route", columns, NULL), .has_gc = settings->gc,
			     .columns = settings->columns };
	return choose_layout(top);
}

static double per_second(u64 count, const struct period *period)
{
	return (double)count * NS_PER_SEC / (double)max(period->end - period->start, 1ULL);
}

static struct value value_tenths(double figure)
{
	return figure < 1000 ? value_float(round(figure * 10) / 10) : value_uint(llround(figure));
}

/* Without -m, text uses the shortest unit, to leave room for the route. @cell holds it. */
static struct value value_short_duration(u64 ns, struct buf *cell)
{
	if (output.json || output.milliseconds)
		return value_duration(ns);
	format_duration(cell, (double)ns);
	return value_bytes(cell->data, cell->len, false);
}

static struct value value_percentile(const struct hist *hist, unsigned int per_mille,
				     struct buf *cell)
{
	if (!hist->count)
		return value_unknown();
	return value_short_duration(
		per_mille == 1000 ? hist->max : hist_percentile(hist, per_mille), cell);
}

static struct value value_queue_percent(const struct route_tally *tally)
{
	if (!tally->latency_with_queue)
		return value_unknown();
	return value_tenths(100 * (double)tally->queue / (double)tally->latency_with_queue);
}

static struct value value_gc(const struct top *top, const struct route_tally *tally,
			     struct value figure)
{
	return !top->has_gc ? (struct value){} : tally->gc.count ? figure : value_unknown();
}

/* @handle is row_fit() or row_print(). */
static void put_route(struct top *top, const struct series *series, const struct period *period,
		      void (*handle)(struct row_type *, const struct value *))
{
	const struct route_tally *tally = tally_of(series);
	struct buf cells[5] = {};
	const struct value values[ARRAY_SIZE(columns)] = {
		value_time(period->end),
		value_duration(period->end - period->start),
		series->key[KEY_ROLE],
		series->key[KEY_METHOD],
		series->key[KEY_ROUTE],
		value_uint(tally->requests),
		value_tenths(per_second(tally->requests, period)),
		value_uint(tally->errors),
		value_uint(tally->open),
		tally->oldest ? value_short_duration(tally->oldest, &cells[4]) : value_unknown(),
		value_percentile(&series->hist, 500, &cells[0]),
		value_percentile(&series->hist, 950, &cells[1]),
		value_percentile(&series->hist, 990, &cells[2]),
		value_percentile(&series->hist, 1000, &cells[3]),
		tally->latency_with_queue ? value_duration(tally->queue) : value_unknown(),
		value_queue_percent(tally),
		value_gc(top, tally, value_duration((u64)tally->gc.sum)),
		value_gc(top, tally, value_tenths(route_tally_gc_percent(tally))),
	};

	handle(&top->row, values);
	array_for_each(cell, cells)
		buf_free(cell);
}

static void print_title(const struct route_hists *hists, const struct period *period)
{
	struct buf *out = output_buf();
	u64 requests = 0, errors = 0, open = 0;

	map_for_each(struct series, series, &hists->set.map) {
		requests += tally_of(series)->requests;
		errors += tally_of(series)->errors;
		open += tally_of(series)->open;
	}
	buf_puts(out, screen_is_live() ? "" : "\n");
	format_time_of_day(out, period->end);
	buf_printf(out, "  %llu request%s, %.1f/s, %llu error%s", requests, plural(requests),
		   per_second(requests, period), errors, plural(errors));
	if (open)
		buf_printf(out, ", %llu open", open);
	if (totals.lost)
		buf_printf(out, "; %llu lost so far", totals.lost);
	buf_putc(out, '\n');
}

static bool has_overdue(const struct route_tally *tally)
{
	return tally->open && (!tally->oldest || tally->oldest >= OVERDUE);
}

/* A route that is stuck completes nothing, and must not fall off the screen for that. */
static int compare_urgency(const void *a, const void *b)
{
	const struct series *first = *(void *const *)a, *second = *(void *const *)b;
	const struct route_tally *one = tally_of(first), *other = tally_of(second);

	return compare_numbers(has_overdue(other), has_overdue(one))				 ?:
		       compare_numbers(other->requests + other->open, one->requests + one->open) ?:
		       series_compare_keys(first, second);
}

int top_report(struct top *top, struct route_hists *hists, struct queues *queues,
	       const struct period *period)
{
	VEC(const struct series *) routes = {};
	size_t lines, shown, listeners = queues_count_troubled(queues);
	int err = 0;

	route_hists_settle(hists);
	map_for_each(struct series, series, &hists->set.map) {
		if (!err && (tally_of(series)->requests || tally_of(series)->open))
			err = vec_push(&routes, series);
	}
	/* What is left of the last interval should not wipe out the table before it. */
	if (period->is_last && !routes.len && !listeners)
		return err;
	vec_sort(&routes, compare_urgency);
	lines = screen_begin(&top->screen);
	listeners = min(listeners, lines / 3);
	lines -= listeners;
	shown = routes.len + FRAME_LINES - 1 <= lines ? routes.len :
							lines - min(lines, (size_t)FRAME_LINES);
	if (!output.json)
		print_title(hists, period);
	queues_print_troubled(queues, period->end, listeners);
	choose_layout(top);
	for (size_t i = 0; i < shown && !output.json; i++)
		put_route(top, routes.items[i], period, row_fit);
	for (size_t i = 0; i < shown; i++)
		put_route(top, routes.items[i], period, row_print);
	if (shown < routes.len)
		buf_printf(output_buf(), "and %zu more\n", routes.len - shown);
	screen_end(&top->screen);
	vec_free(&routes);
	route_hists_clear(hists);
	return err;
}
