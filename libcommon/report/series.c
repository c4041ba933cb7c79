// SPDX-License-Identifier: MIT
/* The table of series, the choice of those that become "(other)", and the JSON of a histogram. */
#include "report/series.h"

#include <math.h>

#include "report/format.h"
#include "report/layout.h"
#include "report/output.h"
#include "report/totals.h"

#define DEPARTED_SLOTS (1 << 16)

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
				  const struct metric *metric, bool may_add)
{
	struct buf *bytes = &set->encoded_key;
	struct series *series;

	encode_key(bytes, key, count, metric);
	if (bytes->failed)
		return NULL;
	series = map_find(&set->map, bytes->data, bytes->len);
	if (series || !may_add)
		return series;
	series = map_add(&set->map, bytes->data, bytes->len, sizeof(*series) + set->extra_size);
	if (series) {
		u32 hash = map_hash(series);

		series->has_returned = set->departed && set->departed[hash % DEPARTED_SLOTS] ==
								hash / DEPARTED_SLOTS;
		series->metric = metric;
		adopt_key(series, key, count);
	}
	return series;
}

struct series *series_find(struct series_set *set, const struct value *key, size_t key_count,
			   const struct metric *metric)
{
	return find_or_add(set, key, key_count, metric, false);
}

static u64 weight_of(const struct series_set *set, const struct series *series)
{
	return max(set->by_total ? (u64)series->hist.sum : series->hist.count, series->lookups);
}

void series_rekey(struct series_set *set, struct series *series, const struct value *key)
{
	struct series *into = find_or_add(set, key, series->key_count, series->metric, true);

	if (!into || into == series)
		return;
	if (hist_merge(&into->hist, &series->hist))
		totals.lost += series->hist.count;
	into->lookups += series->lookups;
	if (set->merge_extra)
		set->merge_extra(into, series);
	hist_clear(&series->hist);
	map_remove(&set->map, series);
}

/* How far a key has been merged away. */
enum level {
	LEVEL_WHOLE,
	LEVEL_LAST_PART,
	LEVEL_ALL_PARTS,
};

static enum level level_of(const struct series *series)
{
	size_t kept = series->key_count;

	while (kept && value_is(&series->key[kept - 1], SERIES_OTHER))
		kept--;
	return !kept ? LEVEL_ALL_PARTS : kept < series->key_count ? LEVEL_LAST_PART : LEVEL_WHOLE;
}

/* A key that comes back outranks those seen once, so a steady one gets in despite a flood. */
static void note_departure(struct series_set *set, const struct series *series)
{
	u32 hash = map_hash(series);

	set->departed = set->departed ?: calloc(DEPARTED_SLOTS, sizeof(*set->departed));
	if (set->departed)
		set->departed[hash % DEPARTED_SLOTS] = hash / DEPARTED_SLOTS;
}

/* Takes @series to the next level. An empty one is just removed. */
static void merge_away(struct series_set *set, struct series *series)
{
	size_t count = series->key_count, kept = level_of(series) == LEVEL_WHOLE ? count - 1 : 0;
	struct value key[SERIES_KEY_MAX];

	for (size_t i = 0; i < count; i++)
		key[i] = i < kept ? series->key[i] :
				    value_named(series->key[i].name, value_text(SERIES_OTHER));
	note_departure(set, series);
	if (weight_of(set, series))
		series_rekey(set, series, key);
	else
		map_remove(&set->map, series);
}

struct rank {
	struct series *series;
	u64 score;
	size_t position; /* in the table: of equals, the older one stays */
};

static int compare_ranks(const void *a, const void *b)
{
	const struct rank *first = a, *second = b;

	return compare_numbers(second->score, first->score) ?:
		       compare_numbers(first->position, second->position);
}

/* Of the keys at @level, keeps the @busiest, and the @rising that have gained most lately. */
static void keep_best(struct series_set *set, enum level level, size_t busiest, size_t rising)
{
	VEC(struct rank) ranks = {};

	map_for_each(struct series, series, &set->map) {
		u64 score = 2 * weight_of(set, series) + series->has_returned;

		if (!series->metric->order && level_of(series) == level)
			vec_push(&ranks, (struct rank){ series, score, ranks.len });
	}
	vec_sort(&ranks, compare_ranks);
	vec_for_each(rank, &ranks) {
		rank->score -= 2 * rank->series->ranked_weight;
		rank->series->ranked_weight = weight_of(set, rank->series);
	}
	if (rising && ranks.len > busiest)
		qsort(ranks.items + busiest, ranks.len - busiest, sizeof(struct rank),
		      compare_ranks);
	for (size_t i = busiest + rising; i < ranks.len; i++)
		merge_away(set, ranks.items[i].series);
	vec_free(&ranks);
	/* A key's other metrics go where its first one went. */
	map_for_each(struct series, series, &set->map) {
		if (series->metric->order && set->first_metric && level_of(series) == level &&
		    !series_find(set, series->key, series->key_count, set->first_metric))
			merge_away(set, series);
	}
}

static size_t limit_of(const struct series_set *set)
{
	return set->limit ?: SERIES_MAX;
}

static void make_room(struct series_set *set, size_t rising)
{
	keep_best(set, LEVEL_WHOLE, limit_of(set), rising);
	keep_best(set, LEVEL_LAST_PART, limit_of(set) / 8, 0);
	set->full_at = set->map.len + limit_of(set) / 4;
}

void series_trim(struct series_set *set)
{
	if (set->map.len > limit_of(set))
		make_room(set, 0);
}

struct series *series_get(struct series_set *set, const struct value *key, size_t key_count,
			  const struct metric *metric)
{
	struct series *series = series_find(set, key, key_count, metric);
	size_t limit = limit_of(set);

	if (!series && !metric->order) {
		set->first_metric = metric;
		if (set->map.len >= max(set->full_at, limit + limit / 2))
			make_room(set, limit / 4);
	}
	series = series ?: find_or_add(set, key, key_count, metric, true);
	if (series)
		series->lookups++;
	return series;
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

	series_trim(set);
	map_for_each(struct series, series, &set->map) {
		series->lookups = series->ranked_weight = 0;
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

static int compare_totals(const struct series *a, const struct series *b)
{
	return compare_numbers((u64)b->hist.sum, (u64)a->hist.sum) ?: series_compare_keys(a, b);
}

int series_report(struct series_set *set, const struct period *period, series_printer_t *print_text,
		  void *context)
{
	return series_visit(set, set->by_total ? compare_totals : series_compare_keys,
			    output.json ? print_json : print_text,
			    output.json ? (void *)period : context);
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
	free(set->departed);
	set->departed = NULL;
	set->full_at = 0;
}
