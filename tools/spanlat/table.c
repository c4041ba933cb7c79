// SPDX-License-Identifier: MIT
/* Ranks the series of --by, and prints them as a table. */
#include "table.h"

#include "bpf/spanlat/spanlat.h"
#include "options.h"
#include "report/format.h"
#include "report/output.h"
#include "report/row.h"
#include "trace/counters.h"

enum {
	TOTAL,
	SHARE,
	COUNT,
	MEAN,
	P50,
	P99,
	MAX,
	COUNTERS,
	SPAN,
	BY,
	COLUMN_COUNT
};

static const struct column columns[COLUMN_COUNT] = {
	[TOTAL] = { NULL, "TOTAL", 8 }, [SHARE] = { NULL, "SHARE", 6 },
	[COUNT] = { NULL, "COUNT", 8 }, [MEAN] = { NULL, "MEAN", 8 },
	[P50] = { NULL, "P50", 8 },	[P99] = { NULL, "P99", 8 },
	[MAX] = { NULL, "MAX", 8 },	[COUNTERS] = { NULL, "COUNTERS", -8 },
	[SPAN] = { NULL, "SPAN", -4 },	[BY] = { NULL, "BY", -2 },
};

struct table {
	struct series_set *histograms;
	const struct metric *metrics;
	struct row_type type;
	double total;	  /* of all rows */
	u64 rows;	  /* so far, printed or not */
	struct hist rest; /* of those that are not printed */
	int err;
};

static bool is_latency(const struct series *series)
{
	return series->metric->order == METRIC_LATENCY;
}

static int compare_totals(const struct series *a, const struct series *b)
{
	return (a->hist.sum < b->hist.sum) - (a->hist.sum > b->hist.sum) ?:
									   series_compare_keys(a, b);
}

/* Each counter's mean for one span, estimated values included. */
static void put_counters(const struct table *table, struct buf *out, const struct series *span)
{
	for (size_t i = 0; i < counter_count; i++) {
		const struct metric *metric = &table->metrics[METRIC_COUNTERS + 2 * i];
		double sum = 0, count = 0;
		bool is_estimated = false;

		for (int variant = 0; variant <= 1; variant++) {
			const struct series *series = series_find(
				table->histograms, span->key, span->key_count, metric + variant);

			if (!series || !series->hist.count)
				continue;
			sum += (double)series->hist.sum;
			count += (double)series->hist.count;
			is_estimated = variant;
		}
		buf_printf(out, "%s%s%s=", i ? " " : "", metric->name, is_estimated ? "~" : "");
		if (count == 0)
			buf_putc(out, '-');
		else if (streq(metric->unit, "ns"))
			format_duration(out, sum / count);
		else
			buf_printf(out, "%.*f", sum / count < 100, sum / count);
	}
}

/* @span is NULL for the row of the rest. @handle is row_fit() or row_print(). */
static void handle_row(struct table *table, const struct series *span,
		       void (*handle)(struct row_type *, const struct value *))
{
	const struct hist *hist = span ? &span->hist : &table->rest;
	struct buf cells[COLUMN_COUNT] = {};
	struct value row[COLUMN_COUNT];

	format_duration(&cells[TOTAL], (double)hist->sum);
	buf_printf(&cells[SHARE], "%.1f%%", 100 * (double)hist->sum / max(table->total, 1.0));
	buf_put_uint(&cells[COUNT], hist->count, 1);
	format_duration(&cells[MEAN], hist_mean(hist));
	format_duration(&cells[P50], (double)hist_percentile(hist, 500));
	format_duration(&cells[P99], (double)hist_percentile(hist, 990));
	format_duration(&cells[MAX], (double)hist->max);
	if (span)
		put_counters(table, &cells[COUNTERS], span);
	else
		buf_printf(&cells[BY], "(%llu more; see --rows)", table->rows - options.rows);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		row[i] = value_bytes(buf_str(&cells[i]), cells[i].len, false);
	row[SPAN] = span ? span->key[0] : value_text("*");
	if (span)
		row[BY] = span->key[1];
	handle(&table->type, row);
	array_for_each(cell, cells)
		buf_free(cell);
}

static void print_series(void *context, struct buf *out __maybe_unused, const struct series *series)
{
	struct table *table = context;

	if (!is_latency(series))
		return;
	if (table->rows++ < options.rows)
		handle_row(table, series, row_print);
	else
		table->err = table->err ?: hist_merge(&table->rest, &series->hist);
}

int table_print(struct series_set *histograms, const struct metric *metrics)
{
	const char *layout = counter_count ? "TOTAL,SHARE,COUNT,MEAN,P50,P99,MAX,COUNTERS,SPAN,BY" :
					     "TOTAL,SHARE,COUNT,MEAN,P50,P99,MAX,SPAN,BY";
	struct table table = { histograms, metrics, ROW_TYPE("histogram", columns, layout) };
	int err;

	map_for_each(struct series, series, &histograms->map)
		table.total += is_latency(series) ? (double)series->hist.sum : 0;
	map_for_each(struct series, series, &histograms->map) {
		if (is_latency(series) && series->hist.count)
			handle_row(&table, series, row_fit);
	}
	if (table.total > 0)
		buf_putc(output_buf(), '\n');
	err = series_visit(histograms, compare_totals, print_series, &table) ?: table.err;
	if (!err && table.rest.count)
		handle_row(&table, NULL, row_print);
	hist_clear(&table.rest);
	return err;
}
