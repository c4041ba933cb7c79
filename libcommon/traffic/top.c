// SPDX-License-Identifier: MIT
/* --top: one row for each route or statement, redrawn every interval. */
#include "traffic/top.h"

#include <math.h>
#include <stdio.h>

#include "report/format.h"
#include "report/output.h"
#include "report/totals.h"
#include "util/clock.h"

#define WIDE_MIN 100  /* in a narrower terminal, P95 and MAX leave their room to the name */
#define FRAME_LINES 3 /* the title, the header, and the count of rows that do not fit */

enum {
	COLUMN_GROUP = 3,
	COLUMN_NAME
};

static const struct column columns[TOP_COLUMNS] = {
	{ "time" },
	{ "interval_ns" },
	{ "role", "ROLE", -6 },
	[COLUMN_GROUP] = {},
	[COLUMN_NAME] = {},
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
	{ "total_ns", "TOTAL", 7 }, /* only where it decides the order */
};

static int choose_layout(struct top *top)
{
	bool is_narrow = top->screen.size.ws_col && top->screen.size.ws_col < WIDE_MIN;
	const struct traffic_type *type = top->type;

	snprintf(top->layout, sizeof(top->layout),
		 "%sRATE,ERRORS,OPEN,OLDEST,%s,QUEUE%%,%sROLE,%s,%s",
		 type->ranks_by_time ? "TOTAL," : "", is_narrow ? "P50,P99" : "P50,P95,P99,MAX",
		 top->settings->gc ? "GC%," : "", type->group.header, type->name.header);
	return row_set_layout(&top->row, top->settings->columns ?: top->layout);
}

int top_init(struct top *top, const struct traffic_type *type,
	     const struct traffic_settings *settings)
{
	*top = (struct top){ type, settings };
	memcpy(top->columns, columns, sizeof(columns));
	top->columns[COLUMN_GROUP] = type->group;
	top->columns[COLUMN_NAME] = type->name;
	top->row = (struct row_type){ type->name.name, top->columns,
				      TOP_COLUMNS - !type->ranks_by_time };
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

/* Without -m, text uses the shortest unit, to leave room for the name. @cell holds it. */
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

static struct value value_queue_percent(const struct key_tally *tally)
{
	if (!tally->latency_with_queue)
		return value_unknown();
	return value_tenths(100 * (double)tally->queue / (double)tally->latency_with_queue);
}

static struct value value_gc(const struct top *top, const struct key_tally *tally,
			     struct value figure)
{
	return !top->settings->gc ? (struct value){} : tally->gc.count ? figure : value_unknown();
}

/* @handle is row_fit() or row_print(). */
static void put_row(struct top *top, const struct series *series, const struct period *period,
		    void (*handle)(struct row_type *, const struct value *))
{
	const struct key_tally *tally = tally_of(series);
	struct buf cells[6] = {};
	const struct value values[ARRAY_SIZE(columns)] = {
		value_time(period->end),
		value_duration(period->end - period->start),
		series->key[KEY_ROLE],
		series->key[KEY_GROUP],
		series->key[KEY_NAME],
		value_uint(tally->count),
		value_tenths(per_second(tally->count, period)),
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
		value_gc(top, tally, value_tenths(key_tally_gc_percent(tally))),
		value_short_duration((u64)series->hist.sum, &cells[5]),
	};

	handle(&top->row, values);
	array_for_each(cell, cells)
		buf_free(cell);
}

static void print_title(const struct breakdown *breakdown, const struct period *period)
{
	struct buf *out = output_buf();
	u64 count = 0, errors = 0, open = 0;

	map_for_each(struct series, series, &breakdown->set.map) {
		count += tally_of(series)->count;
		errors += tally_of(series)->errors;
		open += tally_of(series)->open;
	}
	buf_puts(out, screen_is_live() ? "" : "\n");
	format_time_of_day(out, period->end);
	buf_printf(out, "  %llu %s, %.1f/s, %llu error%s", count,
		   traffic_noun(breakdown->type, count), per_second(count, period), errors,
		   plural(errors));
	if (open)
		buf_printf(out, ", %llu open", open);
	if (totals.lost)
		buf_printf(out, "; %llu lost so far", totals.lost);
	buf_putc(out, '\n');
}

static bool has_overdue(const struct key_tally *tally)
{
	return tally->open && (!tally->oldest || tally->oldest >= OVERDUE);
}

static u64 load_of(const struct traffic_type *type, const struct series *series)
{
	const struct key_tally *tally = tally_of(series);

	return type->ranks_by_time ? (u64)series->hist.sum : tally->count + tally->open;
}

/* A key that is stuck completes nothing, and must not fall off the screen for that. */
static int compare_urgency(const void *a, const void *b, void *context)
{
	const struct traffic_type *type = ((const struct top *)context)->type;
	const struct series *first = *(void *const *)a, *second = *(void *const *)b;
	const struct key_tally *one = tally_of(first), *other = tally_of(second);

	return compare_numbers(has_overdue(other), has_overdue(one))		    ?:
		       compare_numbers(load_of(type, second), load_of(type, first)) ?:
		       series_compare_keys(first, second);
}

int top_report(struct top *top, struct breakdown *breakdown, struct listeners *listeners,
	       const struct period *period)
{
	VEC(const struct series *) rows = {};
	size_t lines, shown, troubled = listeners_count_troubled(listeners);
	int err = 0;

	breakdown_settle(breakdown);
	map_for_each(struct series, series, &breakdown->set.map) {
		if (!err && (tally_of(series)->count || tally_of(series)->open))
			err = vec_push(&rows, series);
	}
	/* What is left of the last interval should not wipe out the table before it. */
	if (period->is_last && !rows.len && !troubled)
		return err;
	if (rows.len)
		qsort_r(rows.items, rows.len, sizeof(void *), compare_urgency, top);
	lines = screen_begin(&top->screen);
	troubled = min(troubled, lines / 3);
	lines -= troubled;
	shown = rows.len + FRAME_LINES - 1 <= lines ? rows.len :
						      lines - min(lines, (size_t)FRAME_LINES);
	if (!output.json)
		print_title(breakdown, period);
	listeners_print_troubled(listeners, period->end, troubled);
	choose_layout(top);
	for (size_t i = 0; i < shown && !output.json; i++)
		put_row(top, rows.items[i], period, row_fit);
	for (size_t i = 0; i < shown; i++)
		put_row(top, rows.items[i], period, row_print);
	if (shown < rows.len)
		buf_printf(output_buf(), "and %zu more\n", rows.len - shown);
	screen_end(&top->screen);
	vec_free(&rows);
	breakdown_clear(breakdown);
	return err;
}
