// SPDX-License-Identifier: MIT
#include "report.h"

#include "options.h"
#include "probes.h"
#include "report/layout.h"
#include "report/row.h"
#include "report/totals.h"
#include "util/glob.h"

/* The kernel's table is what limits their number. */
static struct series_set histograms = { .limit = 1 << 20 };

int report_add(const struct value *name, const struct value *by, u8 metric,
	       const struct cell_count *counted)
{
	const struct value key[] = { value_named("span", *name), value_named("by", *by) };
	size_t key_count = 1 + arg_is_given(&options.by);
	struct series *series = series_get(&histograms, key, key_count, &metric_latency + metric);

	totals.events += counted->count;
	if (value_is_cut(&value_list(key, key_count)))
		totals.truncated += counted->count;
	return series ? hist_add_cell(&series->hist, counted) : fail_memory();
}

static void put_name(struct buf *out, const struct series *series)
{
	value_put_text(out, &series->key[0]);
	if (series->key_count > 1) {
		buf_putc(out, '[');
		series_put_key(out, series, 1);
		buf_putc(out, ']');
	}
}

static void print_block(struct buf *out, const struct series *series)
{
	bool is_time = series_is_time(series);

	buf_puts(out, "\nSPAN: ");
	put_name(out, series);
	buf_putc(out, '\n');
	value_put_text(out, &series->key[0]);
	buf_printf(out, " %s: ", series->metric->name);
	layout_summary(out, &series->hist, is_time);
	if (options.scale == SCALE_LOG2)
		layout_log2(out, &series->hist, is_time);
	else
		layout_linear(out, &series->hist, is_time, options.rows);
}

static bool has_fired(const char *name)
{
	map_for_each(struct series, series, &histograms.map) {
		const struct value *span = &series->key[0];

		if (span->kind == VALUE_TEXT && glob_matches_bytes(name, span->text, span->len))
			return true;
	}
	return false;
}

/* The names of named spans are known only as they fire, so a wrong one cannot fail at the start. */
static void warn_of_silent_names(void)
{
	for (size_t i = 0; i < options.names.len; i++) {
		if (!probes_name_is_pair(i) && !has_fired(options.names.items[i]))
			log_warn(
				"no span named '%s' ended; run without a name to see those that do",
				options.names.items[i]);
	}
}

int report_histograms(const struct period *period)
{
	if (period->is_last && totals.events)
		warn_of_silent_names();
	return series_report(&histograms, period, print_block);
}

static const struct column columns[] = {
	{ "duration_ns", "LATENCY", 12 },
	{ "span", "SPAN", -16 },
	{ "args", "ARGS", -4 },
};

void report_span(const struct origin *origin, const struct value *name, u64 duration,
		 const struct value *args)
{
	static struct row_type type = ROW_TYPE("span", columns, NULL);
	const struct value values[] = {
		value_duration(duration),
		*name,
		options.args.len ? value_list(args, options.args.len) : (struct value){},
	};

	type.layout =
		options.args.len ? "TIME,PID,TID,LATENCY,SPAN,ARGS" : "TIME,PID,TID,LATENCY,SPAN";
	row_event(&type, origin, values);
}

void report_free(void)
{
	series_set_free(&histograms);
}
