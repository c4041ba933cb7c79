// SPDX-License-Identifier: MIT
#include "aggregate.h"

#include "options.h"
#include "probes.h"
#include "report/layout.h"
#include "report/row.h"
#include "report/totals.h"
#include "trace/fetch.h"

#define COUNT_KEYS_MAX 10000

/* The kernel's table is what limits their number. */
static struct series_set all = { .limit = 1 << 20 };
static struct metric metric = { "count", "count" };
static const struct period *reported;
static u64 unusable;

static int take_cell(u32 tag, const struct value *items, u8 kind, const struct cell_count *counted)
{
	const struct probe *probe = probe_of_tag(tag);
	const struct value key[] = {
		value_named("provider", value_text(probe->provider)),
		value_named("name", value_text(probe->name)),
		value_named("by", items[0]),
	};
	struct series *series;

	totals.events += counted->count;
	totals.truncated += items[0].cut ? counted->count : 0;
	if (kind == METRIC_UNUSABLE) {
		unusable += counted->count;
		return 0;
	}
	series = series_get(&all, key, 2 + options.setup.has_by, &metric);
	return series ? hist_add_cell(&series->hist, counted) : fail_memory();
}

static struct tally tally = { .tag_limit = SITES_MAX, .take = take_cell };

struct tally *aggregate_tally(void)
{
	bool is_count = options.setup.mode == MODE_COUNT;

	if (!is_count)
		metric.name = options.value.name;
	tally.items_size = options.setup.has_by ? arg_item_size(&options.by) : 0;
	tally.series_limit = is_count ? COUNT_KEYS_MAX : SERIES_MAX;
	tally.has_many_cells = options.setup.has_by && !is_count;
	return &tally;
}

static void put_probe(struct buf *out, const struct series *series)
{
	value_put_text(out, &series->key[0]);
	buf_putc(out, ':');
	value_put_text(out, &series->key[1]);
}

static void print_hist(struct buf *out, const struct series *series)
{
	buf_printf(out, "\n@%s[", metric.name);
	put_probe(out, series);
	buf_puts(out, series->key_count > 2 ? ", " : "");
	series_put_key(out, series, 2);
	buf_puts(out, "]: ");
	layout_summary(out, &series->hist, false);
	layout_log2(out, &series->hist, false);
}

static const struct column columns[] = {
	{ "provider" },		{ "name" },	    { "key" },	{ "count", "COUNT", 10 },
	{ NULL, "PROBE", -32 }, { NULL, "BY", -2 }, { "time" }, { "interval_ns" },
};

static struct row_type count_row = ROW_TYPE("count", columns, "COUNT,PROBE");

static void print_count(struct buf *out __maybe_unused, const struct series *series)
{
	struct buf label = {};

	buf_printf(&label, "%.*s:%.*s", (int)series->key[0].len, series->key[0].text,
		   (int)series->key[1].len, series->key[1].text);
	row_print(&count_row,
		  (struct value[]){ series->key[0], series->key[1],
				    value_dict(series->key, series->key_count),
				    value_uint(series->hist.count), value_text(buf_str(&label)),
				    series->key[2], value_time(reported->end),
				    value_uint(reported->end - reported->start) });
	buf_free(&label);
}

static int most_first(const struct series *a, const struct series *b)
{
	return compare_numbers(b->hist.count, a->hist.count) ?: series_compare_keys(a, b);
}

int aggregate_report(const struct period *period)
{
	int err = tally_collect(&tally);

	if (unusable)
		log_warn(
			"%llu hit%s with a value that is negative or could not be read %s in no histogram",
			unusable, plural(unusable), unusable == 1 ? "is" : "are");
	unusable = 0;
	if (err || options.setup.mode == MODE_HIST)
		return err ?: series_report(&all, period, print_hist);
	if (options.setup.has_by)
		count_row.layout = "COUNT,PROBE,BY";
	reported = period;
	err = series_visit(&all, most_first, print_count);
	reported = NULL;
	return err;
}

void aggregate_free(void)
{
	tally_free(&tally);
	series_set_free(&all);
}
