// SPDX-License-Identifier: MIT
/* The table of series, its overflow into "(other)", and the JSON of a histogram. */
#include "report/series.h"

#include <math.h>

#include "report/format.h"
#include "report/layout.h"
#include "report/output.h"
#include "report/totals.h"

const struct metric metric_latency = { "latency", "ns" };

/* A map key is the metric's address, then this struct and any text for each part of the key. */
struct key_part {
	u32 kind;
	u32 cut;
	u64 number_or_len;
};

static void encode_key(struct buf *bytes, const struct value *key, size_t count,
		       const struct metric *metric)
{
	bytes->len = 0;
	buf_add(bytes, &metric, sizeof(void *));
	for (size_t i = 0; i < count; i++) {
		bool is_text = key[i].kind == VALUE_TEXT;
		struct key_part part = { key[i].kind, key[i].cut,
					 is_text ? key[i].len : key[i].number };

		buf_add(bytes, &part, sizeof(part));
		if (is_text)
			buf_add(bytes, key[i].text, key[i].len);
	}
}

/* Copies @key into a new series, with its texts pointing into the map's copy of them. */
static void adopt_key(struct series *series, const struct value *key, size_t count)
{
	const char *at = (const char *)map_key(series, NULL) + sizeof(void *);

	series->key_count = count;
	for (size_t i = 0; i < count; i++) {
		series->key[i] = key[i];
		at += sizeof(struct key_part);
		if (key[i].kind == VALUE_TEXT) {
			series->key[i].text = at;
			at += key[i].len;
		}
	}
}

static struct series *find_or_add(struct series_set *set, const struct value *key, size_t count,
				  const struct metric *metric, size_t limit)
{
	struct buf *bytes = &set->encoded_key;
	struct series *series;

	encode_key(bytes, key, count, metric);
	if (bytes->failed)
		return NULL;
	series = map_find(&set->map, bytes->data, bytes->len);
	if (series || set->map.len >= limit)
		return series;
	series = map_add(&set->map, bytes->data, bytes->len, sizeof(*series) + set->extra_size);
	if (series) {
		series->metric = metric;
		adopt_key(series, key, count);
	}
	return series;
}

struct series *series_get(struct series_set *set, const struct value *key, size_t key_count,
			  const struct metric *metric)
{
	size_t limit = set->limit ?: SERIES_MAX;
	struct series *series = find_or_add(set, key, key_count, metric, limit);
	struct value folded[SERIES_KEY_MAX];

	if (series || !key_count)
		return series;
	memcpy(folded, key, key_count * sizeof(*key));
	for (size_t i = key_count; !series && i-- > 0;) {
		folded[i] = value_named(key[i].name, value_text(SERIES_OTHER));
		series = find_or_add(set, folded, key_count, metric, i ? limit + limit / 8 : ~0UL);
	}
	return series;
}

struct series *series_find(struct series_set *set, const struct value *key, size_t key_count,
			   const struct metric *metric)
{
	return find_or_add(set, key, key_count, metric, 0);
}

void series_add(struct series_set *set, const struct value *key, size_t key_count, u64 latency)
{
	struct series *series = series_get(set, key, key_count, &metric_latency);

	if (!series || hist_add(&series->hist, latency))
		totals.lost++;
}

static int compare_values(const struct value *a, const struct value *b)
{
	if (a->kind != b->kind)
		return compare_numbers(a->kind, b->kind);
	if (a->kind == VALUE_TEXT)
		return memcmp(a->text, b->text, min(a->len, b->len)) ?:
			       compare_numbers(a->len, b->len)	     ?:
								       a->cut - b->cut;
	if (a->kind == VALUE_INT)
		return compare_numbers((s64)a->number, (s64)b->number);
	return compare_numbers(a->number, b->number);
}

int series_compare_keys(const struct series *a, const struct series *b)
{
	for (size_t i = 0; i < min(a->key_count, b->key_count); i++) {
		int order = compare_values(&a->key[i], &b->key[i]);

		if (order)
			return order;
	}
	return compare_numbers(a->key_count, b->key_count) ?: a->metric->order - b->metric->order;
}

static int compare_pointers(const void *a, const void *b, void *compare)
{
	int (*compare_series)(const struct series *, const struct series *) = compare;

	return compare_series(*(struct series *const *)a, *(struct series *const *)b);
}

int series_visit(struct series_set *set,
		 int (*compare)(const struct series *, const struct series *),
		 series_printer_t *visit, void *context)
{
	VEC(struct series *) sorted = {};
	int err = 0;

	map_for_each(struct series, series, &set->map) {
		if (series->hist.count && !err)
			err = vec_push(&sorted, series);
	}
	if (sorted.len)
		qsort_r(sorted.items, sorted.len, sizeof(void *), compare_pointers, compare);
	vec_for_each(series, &sorted) {
		visit(context, output_buf(), *series);
		output_has_room();
	}
	vec_for_each(series, &sorted)
		hist_clear(&(*series)->hist);
	vec_free(&sorted);
	return err;
}

static void put_wide(struct buf *out, __uint128_t number)
{
	const u64 split = 10000000000000000000ULL;
	bool is_wide = number >= split;

	if (is_wide)
		put_wide(out, number / split);
	buf_put_uint(out, number % split, is_wide ? 19 : 1);
}

static void put_buckets(struct buf *out, const struct hist *hist)
{
	const char *comma = "";
	u64 count;

	buf_puts(out, ",\"buckets\":[");
	for (u32 cell = 0; (count = hist_next(hist, &cell)); cell++, comma = ",") {
		buf_printf(out, "%s[%llu,", comma, cell_low(cell));
		put_wide(out, (__uint128_t)cell_last(cell) + 1);
		buf_printf(out, ",%llu]", count);
	}
	buf_putc(out, ']');
}

/* Durations are whole nanoseconds; the mean of a count keeps its fraction. */
static struct value value_figure(const struct series *series, double figure)
{
	return value_float(series_is_time(series) ? round(figure) : round(figure * 1000) / 1000);
}

static void print_json(void *context, struct buf *out, const struct series *series)
{
	const struct period *period = context;
	const struct hist *hist = &series->hist;
	const struct value members[] = {
		value_named("key", value_dict(series->key, series->key_count)),
		value_named("metric", value_text(series->metric->name)),
		value_named("unit", value_text(series->metric->unit)),
		value_named("multiplexed",
			    series->metric->is_multiplexed ? value_bool(true) : (struct value){}),
		value_named("time", value_time(period->end)),
		value_named("interval_ns", value_uint(period->end - period->start)),
		value_named("count", value_uint(hist->count)),
		value_named("min", value_uint(hist->min)),
		value_named("max", value_uint(hist->max)),
		value_named("mean", value_figure(series, hist_mean(hist))),
		value_named("stdev", value_figure(series, hist_stdev(hist))),
		value_named("p50", value_uint(hist_percentile(hist, 500))),
		value_named("p80", value_uint(hist_percentile(hist, 800))),
		value_named("p95", value_uint(hist_percentile(hist, 950))),
		value_named("p99", value_uint(hist_percentile(hist, 990))),
		value_named("p999", value_uint(hist_percentile(hist, 999))),
	};

	buf_puts(out, "{\"type\":\"histogram\"");
	array_for_each(member, members)
		value_put_member(out, member->name, member);
	buf_puts(out, ",\"sum\":");
	put_wide(out, hist->sum);
	put_buckets(out, hist);
	buf_puts(out, value_is_cut(&members[0]) ? ",\"truncated\":[\"key\"]}\n" : "}\n");
}

int series_report(struct series_set *set, const struct period *period, series_printer_t *print_text,
		  void *context)
{
	if (output.json)
		return series_visit(set, series_compare_keys, print_json, (void *)period);
	return series_visit(set, series_compare_keys, print_text, context);
}

bool series_is_time(const struct series *series)
{
	return streq(series->metric->unit, "ns");
}

void series_put_key(struct buf *out, const struct series *series, size_t first)
{
	for (size_t i = first; i < series->key_count; i++) {
		buf_puts(out, i > first ? ", " : "");
		value_put_text(out, &series->key[i]);
	}
}

void series_put_log2(struct buf *out, const struct series *series, size_t first)
{
	buf_printf(out, "@%s[", format_unit_name());
	series_put_key(out, series, first);
	buf_puts(out, "]:\n");
	layout_log2(out, &series->hist, true);
}

void series_set_free(struct series_set *set)
{
	map_for_each(struct series, series, &set->map)
		hist_clear(&series->hist);
	map_free(&set->map);
	buf_free(&set->encoded_key);
}
