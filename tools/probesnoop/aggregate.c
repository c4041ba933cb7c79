// SPDX-License-Identifier: MIT
/* Collects counts and histograms by probe and by --by, and prints them. */
#include "aggregate.h"

#include "options.h"
#include "report/layout.h"
#include "report/row.h"
#include "report/totals.h"
#include "trace/fetch.h"

#define COUNT_KEYS_MAX 10000

/* The context of print_count(). */
struct count_table {
	struct row_type rows;
	const struct period *period;
};

static int take_cell(void *context, u32 tag, const struct value *items, u8 kind,
		     const struct cell_count *counted)
{
	struct aggregate *aggregate = context;
	const struct probe *probe = aggregate->probes->entries.items[tag];
	const char *label = map_key(probe, NULL);
	const struct value key[] = {
		value_named("provider", value_bytes(label, probe->provider_len, false)),
		value_named("name", value_text(label + probe->provider_len + 1)),
		value_named("by", items[0]),
	};
	struct series *series;

	totals.events += counted->count;
	totals.truncated += items[0].cut ? counted->count : 0;
	if (kind == METRIC_UNUSABLE) {
		aggregate->unusable += counted->count;
		return 0;
	}
	series = series_get(&aggregate->series, key, 2 + options.setup.has_by, &aggregate->metric);
	return series ? hist_add_cell(&series->hist, counted) : fail_memory();
}

static void print_hist(void *context __maybe_unused, struct buf *out, const struct series *series)
{
	buf_printf(out, "\n@%s[", series->metric->name);
	value_put_text(out, &series->key[0]);
	buf_putc(out, ':');
	value_put_text(out, &series->key[1]);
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

static void print_count(void *context, struct buf *out __maybe_unused, const struct series *series)
{
	struct count_table *table = context;
	const struct period *period = table->period;
	struct buf label = {};

	buf_printf(&label, "%.*s:%.*s", (int)series->key[0].len, series->key[0].text,
		   (int)series->key[1].len, series->key[1].text);
	row_print(&table->rows,
		  (struct value[]){ series->key[0], series->key[1],
				    value_dict(series->key, series->key_count),
				    value_uint(series->hist.count), value_text(buf_str(&label)),
				    series->key[2], value_time(period->end),
				    value_uint(period->end - period->start) });
	buf_free(&label);
}

static int most_first(const struct series *a, const struct series *b)
{
	return compare_numbers(b->hist.count, a->hist.count) ?: series_compare_keys(a, b);
}

static int report(void *context, const struct period *period)
{
	const char *layout = options.setup.has_by ? "COUNT,PROBE,BY" : "COUNT,PROBE";
	struct count_table table = { ROW_TYPE("count", columns, layout), period };
	struct aggregate *aggregate = context;
	u64 unusable = aggregate->unusable;

	if (unusable)
		log_warn(
			"%llu hit%s with a value that is negative or could not be read %s in no histogram",
			unusable, plural(unusable), unusable == 1 ? "is" : "are");
	aggregate->unusable = 0;
	if (options.setup.mode == MODE_HIST)
		return series_report(&aggregate->series, period, print_hist, NULL);
	return series_visit(&aggregate->series, most_first, print_count, &table);
}

static void free_aggregate(void *context)
{
	struct aggregate *aggregate = context;

	series_set_free(&aggregate->series);
}

struct aggregate *aggregate_new(struct session *session)
{
	static const struct consumer_type type = { .report = report, .free = free_aggregate };
	struct aggregate *aggregate = consumer_new(session, &type, sizeof(*aggregate));
	bool is_count = options.setup.mode == MODE_COUNT;
	const struct tally_settings settings = {
		.items_size = options.setup.has_by ? arg_item_size(&options.by) : 0,
		.series_limit = is_count ? COUNT_KEYS_MAX : SERIES_MAX,
		.tag_limit = SITES_MAX,
		.has_many_cells = options.setup.has_by && !is_count,
		.take = take_cell,
		.context = aggregate,
	};

	if (!aggregate)
		return NULL;
	aggregate->series.limit = options.setup.has_by ? settings.series_limit : SERIES_UNLIMITED;
	aggregate->metric = (struct metric){ is_count ? "count" : options.value.name, "count" };
	aggregate->tally = tally_new(session, &settings);
	return aggregate;
}
