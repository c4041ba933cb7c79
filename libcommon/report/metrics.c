// SPDX-License-Identifier: MIT
/* Writes the --metrics file. */
#include "report/metrics.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report/output.h"
#include "report/series.h"
#include "report/totals.h"
#include "util/caller.h"
#include "util/clock.h"

/* In microseconds. Scripts and recording rules depend on them. */
static const u64 bounds[] = { 1,       2,	5,	 10,	   25,	     50,
			      100,     250,	500,	 1000,	   2500,     5000,
			      10000,   25000,	50000,	 100000,   250000,   500000,
			      1000000, 2500000, 5000000, 10000000, 30000000, 60000000 };

static const struct {
	const char *name, *type, *help;
} families[FAMILY_COUNT] = {
	[FAMILY_REQUESTS] = { "probekit_http_request_duration_seconds", "histogram",
			      "Latency of completed HTTP requests." },
	[FAMILY_PAUSES] = { "probekit_gc_pause_seconds", "histogram",
			    "Pauses for garbage collection." },
	[FAMILY_SPANS] = { "probekit_span_duration_seconds", "histogram", "Duration of spans." },
	[FAMILY_REQUESTS_OPEN] = { "probekit_http_requests_open", "gauge",
				   "HTTP requests that have begun and not yet ended." },
	[FAMILY_REQUESTS_FAILED] = { "probekit_http_requests_failed_total", "counter",
				     "HTTP requests that failed, by reason." },
	[FAMILY_REQUEST_PARTS] = { "probekit_http_request_part_seconds_total", "counter",
				   "Latency of HTTP requests, by where the time went." },
};

/* The data of one series. A counter or a gauge uses only @sum. */
struct buckets {
	u64 counts[ARRAY_SIZE(bounds) + 1];
	double sum;
};

static struct series_set sets[FAMILY_COUNT] = {
	[0 ... FAMILY_COUNT - 1] = { .limit = METRICS_SERIES_MAX,
				     .extra_size = sizeof(struct buckets) },
};

/* Labels are texts, so two values that look the same, like 5 and "5", must share a series. */
static struct series *find_series(enum family family, const struct value *key, size_t count)
{
	static struct buf texts[SERIES_KEY_MAX];
	struct value labels[SERIES_KEY_MAX];

	for (size_t i = 0; i < count; i++) {
		texts[i].len = 0;
		value_put_text(&texts[i], &key[i]);
		labels[i] = value_named(key[i].name, value_text(buf_str(&texts[i])));
	}
	return series_get(&sets[family], labels, count, &metric_latency);
}

void metrics_add_cell(enum family family, const struct value *key, size_t key_count,
		      const struct cell_count *cell)
{
	u64 middle = cell->min + (cell->max - cell->min) / 2;
	struct series *series = output.metrics ? find_series(family, key, key_count) : NULL;
	struct buckets *buckets;
	size_t bound = 0;

	if (!series)
		return;
	buckets = series_extra(series);
	while (bound < ARRAY_SIZE(bounds) && middle > bounds[bound] * NS_PER_US)
		bound++;
	buckets->counts[bound] += cell->count;
	buckets->sum += ((double)cell->count * (double)cell_low(cell_of(cell->min)) +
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
	struct series *series = output.metrics ? find_series(family, key, key_count) : NULL;

	if (series)
		((struct buckets *)series_extra(series))->sum += amount;
}

void metrics_set(enum family family, const struct value *key, size_t key_count, double value)
{
	struct series *series = output.metrics ? find_series(family, key, key_count) : NULL;

	if (series)
		((struct buckets *)series_extra(series))->sum = value;
}

void metrics_zero(enum family family)
{
	map_for_each(struct series, series, &sets[family].map)
		((struct buckets *)series_extra(series))->sum = 0;
}

static const char *format_labels(struct buf *out, const struct series *series)
{
	for (size_t i = 0; i < series->key_count; i++) {
		const struct value *label = &series->key[i];

		buf_printf(out, "%s%s=\"", i ? "," : "", label->name);
		for (const char *at = label->text; at < label->text + label->len; at++) {
			if (*at == '\\' || *at == '"')
				buf_putc(out, '\\');
			buf_putc(out, *at);
		}
		buf_putc(out, '"');
	}
	return buf_str(out);
}

static void put_number(FILE *file, const char *name, const struct series *series)
{
	const struct buckets *buckets = series_extra(series);
	struct buf text = {};

	fprintf(file, "%s{%s} %.15g\n", name, format_labels(&text, series), buckets->sum);
	buf_free(&text);
}

static void put_histogram(FILE *file, const char *name, const struct series *series)
{
	const struct buckets *buckets = series_extra(series);
	struct buf text = {};
	const char *labels = format_labels(&text, series);
	u64 count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(bounds); i++) {
		count += buckets->counts[i];
		fprintf(file, "%s_bucket{%s,le=\"%g\"} %llu\n", name, labels,
			(double)bounds[i] / 1e6, count);
	}
	count += buckets->counts[ARRAY_SIZE(bounds)];
	fprintf(file, "%s_bucket{%s,le=\"+Inf\"} %llu\n", name, labels, count);
	fprintf(file, "%s_sum{%s} %.9f\n%s_count{%s} %llu\n", name, labels, buckets->sum, name,
		labels, count);
	buf_free(&text);
}

/* The "tool" label keeps the series unique when several tools write to one directory. */
static void put_all(FILE *file)
{
	for (enum family family = 0; family < FAMILY_COUNT; family++) {
		const char *name = families[family].name;
		bool is_histogram = streq(families[family].type, "histogram");

		if (sets[family].map.len)
			fprintf(file, "# HELP %s %s\n# TYPE %s %s\n", name, families[family].help,
				name, families[family].type);
		map_for_each(struct series, series, &sets[family].map)
			(is_histogram ? put_histogram : put_number)(file, name, series);
	}
	fprintf(file,
		"# HELP probekit_events_lost_total Events dropped because a buffer or a table was full.\n"
		"# TYPE probekit_events_lost_total counter\n"
		"probekit_events_lost_total{tool=\"%s\"} %llu\n",
		program_invocation_short_name, totals.lost);
}

static int fail_write(void)
{
	return fail(errno, "cannot write %s: %m; make room, or choose another path",
		    output.metrics);
}

/* The file is readable by all, because the exporter runs as another user. */
static int write_draft(const char *path)
{
	int fd = caller_create_file(path), err;
	FILE *file = fd < 0 || fchmod(fd, 0644) ? NULL : fdopen(fd, "w");

	if (!file) {
		err = fd < 0 ? fd : fail_write();
		if (fd >= 0)
			close(fd);
		return err;
	}
	put_all(file);
	err = fflush(file) || ferror(file) ? fail_write() : 0;
	return fclose(file) && !err ? fail_write() : err;
}

int metrics_write(void)
{
	struct stat status;
	char *draft;
	int err;

	if (!output.metrics)
		return 0;
	/* A rename would put a plain file in the place of /dev/null. */
	if (!lstat(output.metrics, &status) && !S_ISREG(status.st_mode))
		return fail(
			EINVAL,
			"%s is not a plain file, and --metrics would replace it; choose another path",
			output.metrics);
	/* The collector reads only what ends in .prom. */
	if (asprintf(&draft, "%s.%d.new", output.metrics, getpid()) < 0)
		return fail_memory();
	unlink(draft); /* anyone can guess that name */
	err = write_draft(draft);
	if (!err && rename(draft, output.metrics))
		err = fail_write();
	if (err)
		unlink(draft);
	free(draft);
	return err;
}

void metrics_free(void)
{
	array_for_each(set, sets)
		series_set_free(set);
}
