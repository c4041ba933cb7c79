// SPDX-License-Identifier: MIT
/* Decides which series of a metric are listed, and moves the counts of the rest to "(other)". */
#include "report/metric_table.h"

#include "report/series.h"
#include "report/totals.h"
#include "util/vec.h"

#define BUSY_USES 16
#define DECAY 0.9977	      /* each period; halves in five minutes */
#define RARE_NEWCOMERS_MAX 16 /* more in one period are a flood, and must prove busy */
#define RARE_BURST 128	      /* rare series that may be let in at once */
#define RARE_RATE (1.0 / 60)  /* and in each period after that */

typedef VEC(struct metric_series *) series_list_t;

static void add_string(struct buf *key, const char *text)
{
	buf_add(key, text, strlen(text) + 1);
}

static bool is_last_label(const char *label)
{
	return !*metric_label_value(metric_label_value(label));
}

/* These take a few fixed values, and a sum over them would mean little. */
static bool is_always_kept(const char *label)
{
	return streq(label, "reason") || streq(label, "part");
}

static const char *other_key(struct buf *key, const char *labels, bool keeps_others)
{
	key->len = 0;
	for (const char *label = labels; *label;
	     label = metric_label_value(metric_label_value(label))) {
		bool is_kept = is_always_kept(label) || (keeps_others && !is_last_label(label));

		add_string(key, label);
		add_string(key, is_kept ? metric_label_value(label) : SERIES_OTHER);
	}
	return buf_str(key);
}

/* The "(other)" series that stands for the one with @labels. */
static struct metric_series *other_of(struct metric_table *table, const char *labels)
{
	struct buf *key = &table->other_key;

	other_key(key, labels, true);
	if (table->others.len >= METRIC_OTHERS_MAX &&
	    !map_find(&table->others, key->data, key->len))
		other_key(key, labels, false);
	if (key->failed)
		return NULL;
	return map_ensure(&table->others, key->data, key->len, sizeof(struct metric_series));
}

static void move_to_other(struct metric_table *table, struct metric_series *series)
{
	struct metric_series *other;
	u64 count = 0;

	array_for_each(bucket, series->data.counts)
		count += *bucket;
	if (!count && series->data.sum == 0)
		return;
	other = other_of(table, map_key(series, NULL));
	if (other) {
		for (size_t i = 0; i <= METRIC_BOUNDS; i++)
			other->data.counts[i] += series->data.counts[i];
		other->data.sum += series->data.sum;
	} else {
		totals.lost += count;
	}
	series->data = (struct metric_data){};
}

static int compare_uses(const void *a, const void *b)
{
	const struct metric_series *first = *(void *const *)a, *second = *(void *const *)b;

	return compare_numbers(first->uses, second->uses);
}

/* The least used first. Short of memory, some are left out. */
static series_list_t sort_by_uses(const struct map *map)
{
	series_list_t list = {};

	map_for_each(struct metric_series, series, map)
		vec_push(&list, series);
	vec_sort(&list, compare_uses);
	return list;
}

static void halve_waiting(struct metric_table *table)
{
	series_list_t list = sort_by_uses(&table->waiting);

	for (size_t i = 0; i < list.len / 2; i++) {
		move_to_other(table, list.items[i]);
		map_remove(&table->waiting, list.items[i]);
	}
	vec_free(&list);
}

static struct metric_series *find_or_add(struct metric_table *table, const struct buf *key)
{
	struct metric_series *series = map_find(&table->listed, key->data, key->len) ?:
					       map_find(&table->waiting, key->data, key->len);
	bool waits = table->listed.len >= METRIC_LISTED_MAX;

	if (series)
		return series;
	if (table->waiting.len >= METRIC_WAITING_MAX)
		halve_waiting(table);
	table->newcomers += waits;
	series = map_add(waits ? &table->waiting : &table->listed, key->data, key->len,
			 sizeof(*series));
	if (series)
		series->added_in = table->period;
	return series;
}

struct metric_data *metric_table_get(struct metric_table *table, const struct value *key,
				     size_t key_count, u64 uses)
{
	struct buf *labels = &table->key;
	struct metric_series *series;

	/* Labels are texts, so values that look the same, like 5 and "5", share a series. */
	labels->len = 0;
	for (size_t i = 0; i < key_count; i++) {
		add_string(labels, key[i].name);
		value_put_text(labels, &key[i]);
		buf_putc(labels, '\0');
	}
	if (labels->failed)
		return NULL;
	if (key_count && value_is(&key[key_count - 1], SERIES_OTHER))
		series = other_of(table, buf_str(labels));
	else
		series = find_or_add(table, labels);
	if (!series)
		return NULL;
	series->uses += (double)uses;
	series->used_in = table->period;
	return &series->data;
}

void metric_table_zero(struct metric_table *table)
{
	const struct map *maps[] = { &table->listed, &table->waiting, &table->others };

	array_for_each(map, maps) {
		map_for_each(struct metric_series, series, *map)
			series->data.sum = 0;
	}
}

/* A busy series takes the place of one with half its uses. A rare one may take an idle one's. */
static bool earns_place(struct metric_table *table, const struct metric_series *waiting,
			const struct metric_series *listed)
{
	if (waiting->uses >= BUSY_USES && waiting->uses > 2 * listed->uses)
		return true;
	if (waiting->added_in != table->period || listed->used_in == table->period ||
	    table->newcomers > RARE_NEWCOMERS_MAX || table->rare_admitted + 1 > RARE_BURST)
		return false;
	table->rare_admitted++;
	return true;
}

static bool replace(struct metric_table *table, struct metric_series *listed,
		    struct metric_series *waiting)
{
	size_t size;
	const void *key = map_key(waiting, &size);
	struct metric_series *moved = map_add(&table->listed, key, size, sizeof(*moved));

	if (!moved)
		return false;
	*moved = *waiting;
	map_remove(&table->waiting, waiting);
	move_to_other(table, listed);
	map_remove(&table->listed, listed);
	return true;
}

/* Matches the busiest that wait against the least used that are listed. */
static void admit(struct metric_table *table)
{
	series_list_t waiting = sort_by_uses(&table->waiting),
		      listed = sort_by_uses(&table->listed);

	for (size_t next = 0; waiting.len && next < listed.len;) {
		struct metric_series *series = waiting.items[--waiting.len];

		if (earns_place(table, series, listed.items[next]))
			next += replace(table, listed.items[next], series);
	}
	vec_free(&waiting);
	vec_free(&listed);
}

void metric_table_settle(struct metric_table *table, bool is_last)
{
	if (table->waiting.len)
		admit(table);
	map_for_each(struct metric_series, series, &table->waiting) {
		if (is_last || series->added_in != table->period)
			move_to_other(table, series);
		series->uses *= DECAY;
	}
	map_for_each(struct metric_series, series, &table->listed)
		series->uses *= DECAY;
	table->rare_admitted = max(table->rare_admitted - RARE_RATE, 0.0);
	table->newcomers = 0;
	table->period++;
}

void metric_table_free(struct metric_table *table)
{
	map_free(&table->listed);
	map_free(&table->waiting);
	map_free(&table->others);
	buf_free(&table->key);
	buf_free(&table->other_key);
}
