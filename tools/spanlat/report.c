// SPDX-License-Identifier: MIT
#include "report.h"

#include <stdio.h>

#include "kinds.h"
#include "metrics.h"
#include "options.h"
#include "probes.h"
#include "report/format.h"
#include "report/layout.h"
#include "report/metrics.h"
#include "report/output.h"
#include "report/row.h"
#include "report/totals.h"
#include "trace/counters.h"
#include "trap.h"
#include "util/clock.h"
#include "util/glob.h"

#define SLOWEST_TRAP (20 * NS_PER_US)

/* The kernel's table is what limits their number. */
static struct series_set histograms = { .limit = 1 << 20 };
static u64 uncounted;

int report_add(const struct value *name, const struct value *by, u8 metric,
	       const struct cell_count *counted)
{
	const struct value key[] = { value_named("span", *name), value_named("by", *by) };
	size_t key_count = 1 + arg_is_given(&options.by);
	struct series *series;

	if (metric == METRIC_UNCOUNTED) {
		uncounted += counted->count;
		return 0;
	}
	if (metric == METRIC_LATENCY) {
		metrics_add_cell(FAMILY_SPANS, key, key_count, counted);
		totals.events += counted->count;
		totals.truncated += value_is_cut(&value_list(key, key_count)) ? counted->count : 0;
	}
	series = series_get(&histograms, key, key_count, metric_of(metric));
	return series ? hist_add_cell(&series->hist, counted) : fail_memory();
}

/* The sum of one span's values of a metric, estimated ones included. */
static double sum_of(const struct series *span, u8 metric, u8 variants)
{
	double sum = 0;

	for (u8 i = 0; i < variants; i++) {
		const struct series *series =
			series_find(&histograms, span->key, span->key_count, metric_of(metric + i));

		sum += series ? (double)series->hist.sum : 0;
	}
	return sum;
}

static double sum_of_counter(const struct series *span, const char *name)
{
	int index = counter_find(name);

	return index < 0 ? 0 : sum_of(span, METRIC_COUNTERS + 2 * index, 2);
}

static void begin_line(struct buf *out, const struct series *series, const char *subject)
{
	value_put_text(out, &series->key[0]);
	buf_printf(out, " %s: ", subject);
}

static void print_ratios(struct buf *out, const struct series *span)
{
	double cycles = sum_of_counter(span, "cycles"),
	       instructions = sum_of_counter(span, "instructions");
	double on_cpu = sum_of_counter(span, "task-clock"),
	       waiting = sum_of(span, METRIC_WAITING, 1);

	if (on_cpu + waiting > 0) {
		begin_line(out, span, "time");
		buf_printf(out, "%.1f%% on-CPU, %.1f%% waiting\n",
			   100 * on_cpu / (on_cpu + waiting), 100 * waiting / (on_cpu + waiting));
	}
	if (cycles > 0 && instructions > 0) {
		begin_line(out, span, "IPC");
		buf_printf(out, "%.2f\n", instructions / cycles);
	}
}

/* Appends a line if the probes' own time is over a tenth of the median. */
static void put_trap_cost(struct buf *out, const struct series *span)
{
	u64 median = hist_percentile(&span->hist, 500);

	if (median > 10 * SLOWEST_TRAP || !kinds_have_traps() || trap_cost() <= median / 10)
		return;
	begin_line(out, span, "overhead");
	buf_puts(out, "the probes' own traps are about ");
	format_duration(out, (double)trap_cost());
	buf_puts(out, options.functions.len ? " or more of each sample\n" : " of each sample\n");
}

static void print_block(struct buf *out, const struct series *series)
{
	bool is_time = series_is_time(series), is_latency = series->metric == &metric_latency;

	buf_putc(out, '\n');
	if (is_latency) {
		buf_puts(out, "SPAN: ");
		value_put_text(out, &series->key[0]);
		buf_puts(out, series->key_count > 1 ? "[" : "");
		series_put_key(out, series, 1);
		buf_puts(out, series->key_count > 1 ? "]\n" : "\n");
	}
	begin_line(out, series, series->metric->name);
	buf_puts(out, series->metric->is_multiplexed ? "(multiplexed, estimated) " : "");
	layout_summary(out, &series->hist, is_time);
	if (options.scale == SCALE_LOG2)
		layout_log2(out, &series->hist, is_time);
	else
		layout_linear(out, &series->hist, is_time, options.rows);
	if (is_latency) {
		print_ratios(out, series);
		put_trap_cost(out, series);
	}
}

/* JSON has no place for it, so there it goes to stderr, once. */
static void warn_of_trap_cost(void)
{
	struct buf line = {};

	map_for_each(struct series, series, &histograms.map) {
		if (!line.len && series->hist.count && series->metric == &metric_latency)
			put_trap_cost(&line, series);
	}
	if (line.len)
		log_warn_once("%.*s", (int)line.len - 1, line.data);
	buf_free(&line);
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
	if (uncounted)
		log_warn(
			"%llu span%s a counter: they began in a thread's first moments, ended on another thread, or the hardware was taken",
			uncounted, uncounted == 1 ? " lacks" : "s lack");
	uncounted = 0;
	if (output.json)
		warn_of_trap_cost();
	return series_report(&histograms, period, print_block);
}

static const struct column columns[] = {
	{ "duration_ns", "LATENCY", 12 }, { "span", "SPAN", -16 },
	{ "counters", "COUNTERS", -8 },	  { "multiplexed" },
	{ "args", "ARGS", -4 },
};

static const char *choose_layout(void)
{
	if (counters_count())
		return options.args.len ? "TIME,PID,TID,LATENCY,SPAN,COUNTERS,ARGS" :
					  "TIME,PID,TID,LATENCY,SPAN,COUNTERS";
	return options.args.len ? "TIME,PID,TID,LATENCY,SPAN,ARGS" : "TIME,PID,TID,LATENCY,SPAN";
}

static struct value value_of_counter(const struct gains *gains, size_t index, char marked[32])
{
	const struct metric *metric = &counter_at(index)->metric;
	bool is_marked = (gains->scaled >> index & 1) && !output.json;
	u64 gain = gains->values[index];

	snprintf(marked, 32, "%s~", metric->name);
	if (!(gains->known >> index & 1))
		return value_named(metric->name, value_unknown());
	return value_named(is_marked ? marked : metric->name,
			   streq(metric->unit, "ns") ? value_duration(gain) : value_uint(gain));
}

void report_span(const struct origin *origin, const struct value *name, u64 duration,
		 const struct gains *gains, const struct value *args)
{
	static struct row_type type = ROW_TYPE("span", columns, NULL);
	struct value counters[COUNTERS_MAX], scaled[COUNTERS_MAX];
	char marked[COUNTERS_MAX][32];
	size_t count = counters_count(), scaled_count = 0;

	for (size_t i = 0; i < count; i++) {
		counters[i] = value_of_counter(gains, i, marked[i]);
		if (gains->scaled >> i & 1)
			scaled[scaled_count++] = value_text(counter_at(i)->metric.name);
	}
	type.layout = choose_layout();
	row_event(&type, origin,
		  (struct value[]){ value_duration(duration), *name,
				    count ? value_dict(counters, count) : (struct value){},
				    scaled_count ? value_list(scaled, scaled_count) :
						   (struct value){},
				    options.args.len ? value_list(args, options.args.len) :
						       (struct value){} });
}

void report_free(void)
{
	series_set_free(&histograms);
}
