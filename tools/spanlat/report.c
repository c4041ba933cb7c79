// SPDX-License-Identifier: MIT
/* How spanlat's histograms and spans look. */
#include "report.h"

#include <stdio.h>

#include "cause/annotation.h"
#include "options.h"
#include "report/format.h"
#include "report/layout.h"
#include "report/metrics.h"
#include "report/output.h"
#include "report/perfetto.h"
#include "report/row.h"
#include "report/totals.h"
#include "table.h"
#include "trace/counters.h"
#include "trap.h"
#include "util/clock.h"
#include "util/glob.h"

#define SLOWEST_TRAP (20 * NS_PER_US)

struct report {
	struct series_set histograms;
	struct metric metrics[METRIC_COUNT];
	struct row_type rows;
	struct stacks *stacks;
	u64 uncounted;	  /* spans that lacked a counter, since the last report */
	int trap_program; /* or -1 if the process times its spans itself */
	bool is_trap_measured;
	u64 trap_cost;
};

int report_add(struct report *report, const struct value *name, const struct value *by, u8 metric,
	       const struct cell_count *counted)
{
	const struct value key[] = { value_named("span", *name), value_named("by", *by) };
	size_t key_count = 1 + arg_is_given(&options.by);
	struct series *series;

	if (metric == METRIC_UNCOUNTED) {
		report->uncounted += counted->count;
		return 0;
	}
	series = series_get(&report->histograms, key, key_count, &report->metrics[metric]);
	if (!series)
		return fail_memory();
	if (metric == METRIC_LATENCY) {
		metrics_add_cell(FAMILY_SPANS, series->key, key_count, counted);
		totals.events += counted->count;
		totals.truncated +=
			value_is_cut(&value_list(series->key, key_count)) ? counted->count : 0;
	}
	return hist_add_cell(&series->hist, counted);
}

/* The sum of one span's values of a metric, estimated ones included. */
static double sum_of(struct report *report, const struct series *span, u8 metric, u8 variants)
{
	double sum = 0;

	for (u8 i = 0; i < variants; i++) {
		const struct series *series =
			series_find(&report->histograms, span->key, span->key_count,
				    &report->metrics[metric + i]);

		sum += series ? (double)series->hist.sum : 0;
	}
	return sum;
}

static double sum_of_counter(struct report *report, const struct series *span, const char *name)
{
	int index = counter_find(name);

	return index < 0 ? 0 : sum_of(report, span, METRIC_COUNTERS + 2 * index, 2);
}

static void begin_line(struct buf *out, const struct series *series, const char *subject)
{
	value_put_text(out, &series->key[0]);
	buf_printf(out, " %s: ", subject);
}

static void print_ratios(struct report *report, struct buf *out, const struct series *span)
{
	double cycles = sum_of_counter(report, span, "cycles"),
	       instructions = sum_of_counter(report, span, "instructions");
	double on_cpu = sum_of_counter(report, span, "task-clock"),
	       waiting = sum_of(report, span, METRIC_WAITING, 1);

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

void report_note_traps(struct report *report, int program)
{
	report->trap_program = program;
}

/* Appends a line if the probes' own time is over a tenth of the median. */
static void put_trap_cost(struct report *report, struct buf *out, const struct series *span)
{
	u64 median = hist_percentile(&span->hist, 500);

	if (median > 10 * SLOWEST_TRAP || report->trap_program < 0)
		return;
	if (!report->is_trap_measured)
		report->trap_cost = trap_cost(report->trap_program);
	report->is_trap_measured = true;
	if (report->trap_cost <= median / 10)
		return;
	begin_line(out, span, "overhead");
	buf_puts(out, "the probes' own traps are about ");
	format_duration(out, (double)report->trap_cost);
	buf_puts(out, options.functions.len ? " or more of each sample\n" : " of each sample\n");
}

static void print_block(void *report, struct buf *out, const struct series *series)
{
	bool is_time = series_is_time(series), is_latency = series->metric->order == METRIC_LATENCY;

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
		print_ratios(report, out, series);
		put_trap_cost(report, out, series);
	}
}

/* JSON and the table have no place for that line, so it goes to stderr, once. */
static void warn_of_trap_cost(struct report *report)
{
	struct buf line = {};

	map_for_each(struct series, series, &report->histograms.map) {
		if (!line.len && series->hist.count && series->metric->order == METRIC_LATENCY)
			put_trap_cost(report, &line, series);
	}
	if (line.len)
		log_warn_once("%.*s", (int)line.len - 1, line.data);
	buf_free(&line);
}

bool report_has_span(const struct report *report, const char *glob)
{
	map_for_each(struct series, series, &report->histograms.map) {
		const struct value *span = &series->key[0];

		if (span->kind == VALUE_TEXT && glob_matches_bytes(glob, span->text, span->len))
			return true;
	}
	return false;
}

static void print_nothing(void *context __maybe_unused, struct buf *out __maybe_unused,
			  const struct series *series __maybe_unused)
{
}

static int print_histograms(void *context, const struct period *period)
{
	struct report *report = context;
	u64 uncounted = report->uncounted;

	if (uncounted)
		log_warn(
			"%llu span%s a counter: they began in a thread's first moments, ended on another thread, or the hardware was taken",
			uncounted, uncounted == 1 ? " lacks" : "s lack");
	report->uncounted = 0;
	if (output.json || !options.wants_histograms || !options.prints_statistics)
		warn_of_trap_cost(report);
	if (!options.prints_statistics)
		return series_report(&report->histograms, period, print_nothing, NULL);
	if (!output.json && !options.wants_histograms)
		return table_print(&report->histograms, report->metrics);
	return series_report(&report->histograms, period, print_block, report);
}

static const struct column columns[] = {
	{ "duration_ns", "LATENCY", 12 }, { "span", "SPAN", -16 },
	{ "counters", "COUNTERS", -8 },	  { "multiplexed" },
	{ "args", "ARGS", -4 },
};

static const char *choose_layout(void)
{
	if (counter_count)
		return options.args.len ? "TIME,PID,TID,LATENCY,SPAN,COUNTERS,ARGS" :
					  "TIME,PID,TID,LATENCY,SPAN,COUNTERS";
	return options.args.len ? "TIME,PID,TID,LATENCY,SPAN,ARGS" : "TIME,PID,TID,LATENCY,SPAN";
}

static struct value value_of_counter(const struct gains *gains, size_t index, char marked[32])
{
	const struct metric *metric = &chosen_counters[index]->metric;
	bool is_marked = (gains->scaled >> index & 1) && !output.json;
	u64 gain = gains->values[index];

	snprintf(marked, 32, "%s~", metric->name);
	if (!(gains->known >> index & 1))
		return value_named(metric->name, value_unknown());
	return value_named(is_marked ? marked : metric->name,
			   streq(metric->unit, "ns") ? value_duration(gain) : value_uint(gain));
}

static void add_slice(const struct span *span)
{
	struct operation slice = span->operation;

	/* The parts of a span would cut across the spans in it, so each gets a track of its own. */
	slice.overlaps |= options.why;
	perfetto_add(&slice, (struct value[2]){ span->name },
		     options.args.len ? value_dict(span->args, options.args.len) :
					(struct value){});
	annotate_slice(&slice);
}

void report_span(struct report *report, const struct span *span)
{
	const struct operation *operation = &span->operation;
	const struct origin origin = operation_event(operation);
	size_t count = counter_count, scaled_count = 0, arg_count = options.args.len;
	struct value counters[COUNTERS_MAX], scaled[COUNTERS_MAX], stack;
	const struct value absent = {};
	char marked[COUNTERS_MAX][32];

	add_slice(span);
	if (output.slower == SLOWER_UNSET || operation->end - operation->start < output.slower)
		return;
	for (size_t i = 0; i < count; i++) {
		counters[i] = value_of_counter(&span->gains, i, marked[i]);
		if (span->gains.scaled >> i & 1)
			scaled[scaled_count++] = value_text(chosen_counters[i]->metric.name);
	}
	stack = options.why ? annotate_ended(operation, stacks_find_at(report->stacks, origin.pid,
								       operation->end)) :
			      stacks_find(report->stacks, origin.tid, operation->end);
	row_event(&report->rows, &origin,
		  (struct value[]){ value_duration(operation->end - operation->start), span->name,
				    count ? value_dict(counters, count) : absent,
				    scaled_count ? value_list(scaled, scaled_count) : absent,
				    arg_count ? value_list(span->args, arg_count) : absent },
		  &stack);
}

void report_open_span(const struct span *span, u64 now, struct value where)
{
	static const struct column fields[] = { { "span" }, { "age_ns" }, { "args" } };
	const struct value values[] = { span->name, operation_elapsed(&span->operation, now),
					options.args.len ?
						value_list(span->args, options.args.len) :
						(struct value){} };
	struct row_type type = ROW_TYPE("open_span", fields, NULL);
	struct origin origin = span->operation.origin;

	origin.time = now;
	row_event(&type, &origin, values, &where);
}

static void free_report(void *context)
{
	struct report *report = context;

	series_set_free(&report->histograms);
}

struct report *report_new(struct session *session, struct stacks *stacks)
{
	static const struct consumer_type type = { .report = print_histograms,
						   .free = free_report };
	struct report *report = consumer_new(session, &type, sizeof(*report));

	if (!report)
		return NULL;
	report->histograms.limit = REPORT_KEYS_MAX / (1 + (counter_count + 1) / 2);
	report->rows = (struct row_type)ROW_TYPE("span", columns, choose_layout());
	report->stacks = stacks;
	report->trap_program = -1;
	report->metrics[METRIC_LATENCY] = metric_latency;
	report->metrics[METRIC_WAITING] = (struct metric){ "waiting", "ns", METRIC_WAITING };
	for (int i = 0; i < 2 * (int)counter_count; i++) {
		const struct metric *counter = &chosen_counters[i / 2]->metric;

		report->metrics[METRIC_COUNTERS + i] =
			(struct metric){ counter->name, counter->unit, METRIC_COUNTERS + i,
					 .is_multiplexed = i % 2 };
	}
	return report;
}
