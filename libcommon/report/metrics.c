// SPDX-License-Identifier: MIT
/* The families of metrics, and the text of the --metrics file. */
#include "report/metrics.h"

#include "report/metric_table.h"
#include "report/output.h"
#include "report/textfile.h"
#include "report/totals.h"
#include "util/clock.h"

#define LOST "probekit_events_lost_total"

/* In microseconds. Scripts and recording rules depend on them. */
static const u64 bounds[METRIC_BOUNDS] = {
	1,	2,	5,	 10,	  25,	   50,	     100,      250,
	500,	1000,	2500,	 5000,	  10000,   25000,    50000,    100000,
	250000, 500000, 1000000, 2500000, 5000000, 10000000, 30000000, 60000000
};

static const struct {
	const char *name, *type, *help;
	const char *usual_tool; /* other tools add a "tool" label, so that both can run */
} families[FAMILY_COUNT] = {
	[FAMILY_REQUESTS] = { "probekit_http_request_duration_seconds", "histogram",
			      "Latency of completed HTTP requests." },
	[FAMILY_PAUSES] = { "probekit_gc_pause_seconds", "histogram",
			    "Pauses for garbage collection.", "gclat" },
	[FAMILY_SPANS] = { "probekit_span_duration_seconds", "histogram", "Duration of spans." },
	[FAMILY_REQUESTS_OPEN] = { "probekit_http_requests_open", "gauge",
				   "HTTP requests that have begun and not yet ended." },
	[FAMILY_REQUESTS_FAILED] = { "probekit_http_requests_failed_total", "counter",
				     "HTTP requests that failed, by reason." },
	[FAMILY_REQUEST_PARTS] = { "probekit_http_request_part_seconds_total", "counter",
				   "Latency of HTTP requests, by where the time went." },
	[FAMILY_QUERIES] = { "probekit_db_query_duration_seconds", "histogram",
			     "Latency of completed database queries." },
	[FAMILY_QUERIES_OPEN] = { "probekit_db_queries_open", "gauge",
				  "Database queries that have begun and not yet ended." },
	[FAMILY_QUERIES_FAILED] = { "probekit_db_queries_failed_total", "counter",
				    "Database queries that failed, by reason." },
	[FAMILY_QUERY_PARTS] = { "probekit_db_query_part_seconds_total", "counter",
				 "Latency of database queries, by where the time went." },
	[FAMILY_SPAN_PARTS] = { "probekit_span_part_seconds_total", "counter",
				"Duration of spans, by where the time went." },
};

static struct metric_table tables[FAMILY_COUNT];

/* Labels that tell this run's series from those of other files, each with a comma before it. */
static struct buf run_labels;
static bool has_file_label;

static struct metric_data *find_data(enum family family, const struct value *key, size_t count,
				     u64 uses)
{
	return output.metrics ? metric_table_get(&tables[family], key, count, uses) : NULL;
}

void metrics_add_cell(enum family family, const struct value *key, size_t key_count,
		      const struct cell_count *cell)
{
	struct metric_data *data = find_data(family, key, key_count, cell->count);
	u64 middle = cell->min + (cell->max - cell->min) / 2;
	size_t bound = 0;

	if (!data)
		return;
	while (bound < METRIC_BOUNDS && middle > bounds[bound] * NS_PER_US)
		bound++;
	data->counts[bound] += cell->count;
	data->sum += ((double)cell->count * (double)cell_low(cell_of(cell->min)) +
		      (double)cell->excess) /
		     NS_PER_SEC;
}

void metrics_add(enum family family, const struct value *key, size_t key_count, u64 ns)
{
	if (output.metrics)
		metrics_add_cell(family, key, key_count,
				 &(struct cell_count){ 1, ns - cell_low(cell_of(ns)), ns, ns });
}

void metrics_count(enum family family, const struct value *key, size_t key_count, double amount)
{
	struct metric_data *data = find_data(family, key, key_count, 1);

	if (data)
		data->sum += amount;
}

void metrics_set(enum family family, const struct value *key, size_t key_count, double value)
{
	struct metric_data *data = find_data(family, key, key_count, 1);

	if (data)
		data->sum = value;
}

void metrics_zero(enum family family)
{
	metric_table_zero(&tables[family]);
}

/* Appends `,name="text"`. Control characters in @text must have been escaped already. */
static void put_label(struct buf *out, const char *name, const char *text)
{
	buf_printf(out, ",%s=\"", name);
	for (; *text; text++) {
		if (*text == '\\' || *text == '"')
			buf_putc(out, '\\');
		buf_putc(out, *text);
	}
	buf_putc(out, '"');
}

static void add_run_label(const char *name, const char *text, size_t len)
{
	const struct value value = value_bytes(text, len, false);
	struct buf escaped = {};

	value_put_text(&escaped, &value);
	put_label(&run_labels, name, buf_str(&escaped));
	buf_free(&escaped);
}

static void put_histogram(struct buf *out, const char *name, const char *labels,
			  const struct metric_data *data)
{
	u64 count = 0;

	for (size_t i = 0; i < METRIC_BOUNDS; i++) {
		count += data->counts[i];
		buf_printf(out, "%s_bucket{%s,le=\"%g\"} %llu\n", name, labels,
			   (double)bounds[i] / 1e6, count);
	}
	count += data->counts[METRIC_BOUNDS];
	buf_printf(out, "%s_bucket{%s,le=\"+Inf\"} %llu\n", name, labels, count);
	buf_printf(out, "%s_sum{%s} %.9f\n%s_count{%s} %llu\n", name, labels, data->sum, name,
		   labels, count);
}

static void put_series(FILE *file, enum family family, const struct metric_series *series)
{
	const char *name = families[family].name, *usual_tool = families[family].usual_tool;
	struct buf labels = {}, lines = {};

	metric_for_each_label(label, series)
		put_label(&labels, label, metric_label_value(label));
	if (usual_tool && !streq(usual_tool, program_invocation_short_name))
		put_label(&labels, "tool", program_invocation_short_name);
	buf_puts(&labels, buf_str(&run_labels));
	buf_drop(&labels, !!labels.len);
	if (streq(families[family].type, "histogram"))
		put_histogram(&lines, name, buf_str(&labels), &series->data);
	else
		buf_printf(&lines, "%s{%s} %.15g\n", name, buf_str(&labels), series->data.sum);
	fputs(buf_str(&lines), file);
	buf_free(&labels);
	buf_free(&lines);
}

/* The series that ends every file. If two files have the same one, their others may clash too. */
static const char *last_series(struct buf *out)
{
	buf_printf(out, LOST "{tool=\"%s\"%s} ", program_invocation_short_name,
		   buf_str(&run_labels));
	return buf_str(out);
}

static void put_all(FILE *file)
{
	struct buf last = {};

	for (enum family family = 0; family < FAMILY_COUNT; family++) {
		const struct metric_table *table = &tables[family];
		const char *name = families[family].name;

		if (table->listed.len || table->others.len)
			fprintf(file, "# HELP %s %s\n# TYPE %s %s\n", name, families[family].help,
				name, families[family].type);
		map_for_each(struct metric_series, series, &table->listed)
			put_series(file, family, series);
		map_for_each(struct metric_series, series, &table->others)
			put_series(file, family, series);
	}
	fprintf(file,
		"# HELP " LOST " Events dropped because a buffer or a table was full.\n"
		"# TYPE " LOST " counter\n%s%llu\n",
		last_series(&last), totals.lost);
	buf_free(&last);
}

/* The length of a file's @name without its ".prom". */
static size_t stem_len(const char *name)
{
	return strlen(name) - (ends_with(name, ".prom") ? strlen(".prom") : 0);
}

/* The collector rejects a series that is in two files, so the later run labels its own. */
static void avoid_clash(void)
{
	const char *name = base_name(output.metrics);
	struct buf last = {};

	if (!has_file_label && textfile_neighbour_has(last_series(&last))) {
		add_run_label("file", name, stem_len(name));
		has_file_label = true;
	}
	buf_free(&last);
}

int metrics_open(void)
{
	const char *sign = output.metrics ? strchr(base_name(output.metrics), '@') : NULL;

	/* As a systemd unit's instance is named: httpsnoop@nginx.prom. */
	if (sign)
		add_run_label("service", sign + 1, stem_len(sign + 1));
	return output.metrics ? textfile_open(output.metrics) : 0;
}

int metrics_write(bool is_last)
{
	static unsigned int writes;

	if (!output.metrics)
		return 0;
	/* Twice, since of two runs that start together, neither sees the other at first. */
	if (writes++ < 2)
		avoid_clash();
	array_for_each(table, tables)
		metric_table_settle(table, is_last);
	return textfile_replace(put_all);
}

void metrics_free(void)
{
	array_for_each(table, tables)
		metric_table_free(table);
	buf_free(&run_labels);
	textfile_close();
}
