/* SPDX-License-Identifier: MIT */
/*
 * The series of one Prometheus metric, in bounded memory. Up to METRIC_LISTED_MAX are *listed* in
 * the file under their own labels. Later ones *wait*: their counts go to a series whose last label
 * is "(other)", until they earn the place of a listed one. That one's counts then go there too, so
 * the sum over the metric stays exact.
 *
 * Each new series costs Prometheus memory for hours, so rare ones are let in only at a low rate.
 */
#pragma once

#include "report/value.h"
#include "util/map.h"

#define METRIC_LISTED_MAX 500
#define METRIC_OTHERS_MAX (METRIC_LISTED_MAX / 8) /* after these, all labels are "(other)" */
#define METRIC_WAITING_MAX 4096
#define METRIC_BOUNDS 24

/* A counter or a gauge uses only @sum. */
struct metric_data {
	u64 counts[METRIC_BOUNDS + 1];
	double sum;
};

/* Its key in a map is each label's name and value, as C strings. */
struct metric_series {
	struct metric_data data;
	double uses;	       /* decays with time */
	u64 added_in, used_in; /* a *period* lasts from one metric_table_settle() to the next */
};

/* All zeroes is an empty one. */
struct metric_table {
	struct map listed, waiting, others;
	struct buf key, other_key;
	u64 period;
	u64 newcomers;	      /* series that began to wait in this period */
	double rare_admitted; /* lately */
};

/* Counts @uses on the series with the labels in @key. NULL when memory runs out. */
struct metric_data *metric_table_get(struct metric_table *table, const struct value *key,
				     size_t key_count, u64 uses);

void metric_table_zero(struct metric_table *table);

/*
 * Call it about once a second, before writing @listed and @others. Unless it @is_last, the counts
 * of a series that has only just begun to wait are held back until the next call.
 */
void metric_table_settle(struct metric_table *table, bool is_last);

void metric_table_free(struct metric_table *table);

static inline const char *metric_label_value(const char *label)
{
	return label + strlen(label) + 1;
}

/* @label is the name of each label in turn. */
#define metric_for_each_label(label, series)                    \
	for (const char *label = map_key(series, NULL); *label; \
	     label = metric_label_value(metric_label_value(label)))
