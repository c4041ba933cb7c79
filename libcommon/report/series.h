/* SPDX-License-Identifier: MIT */
/* Histograms by key and metric, and their report for one interval. */
#pragma once

#include "report/hist.h"
#include "report/value.h"
#include "util/map.h"

#define SERIES_KEY_MAX 4
#define SERIES_MAX 1024
#define SERIES_OTHER "(other)"

/* The time that one report covers. */
struct period {
	u64 start, end;
	bool is_last;
};

struct metric {
	const char *name;
	const char *unit;    /* "ns" makes it a time */
	int order;	     /* among the metrics of one key */
	bool is_multiplexed; /* its values are estimates */
};

extern const struct metric metric_latency;

struct series {
	const struct metric *metric;
	struct value key[SERIES_KEY_MAX]; /* named */
	size_t key_count;
	struct hist hist; /* since the last report */
};

struct series_set {
	struct map map;
	size_t limit; /* 0 means SERIES_MAX */
};

/*
 * Finds or adds a series, and copies its key. Once the set is full, the last part of a new key
 * becomes "(other)"; and all its parts, if that too goes on for long. NULL when memory runs out.
 */
struct series *series_get(struct series_set *set, const struct value *key, size_t key_count,
			  const struct metric *metric);

struct series *series_find(struct series_set *set, const struct value *key, size_t key_count,
			   const struct metric *metric);

/* Adds a value under a key, and counts it as lost if that fails. */
void series_add(struct series_set *set, const struct value *key, size_t key_count, u64 latency);

/*
 * Prints each series that is not empty, in the order of their keys, and empties it: as a
 * `histogram` object in JSON, or else by @print_text.
 */
int series_report(struct series_set *set, const struct period *period,
		  void (*print_text)(struct buf *out, const struct series *series));

/* Calls @visit as series_report() does @print_text, but in @compare's order, and in JSON too. */
int series_visit(struct series_set *set,
		 int (*compare)(const struct series *, const struct series *),
		 void (*visit)(struct buf *out, const struct series *series));
int series_compare_keys(const struct series *a, const struct series *b);

bool series_is_time(const struct series *series);

/* The key's values with commas between them, from part @first on. */
void series_put_key(struct buf *out, const struct series *series, size_t first);

/* For times: that key as in "@us[GET, /route1]:", and a row for each power of two. */
void series_put_log2(struct buf *out, const struct series *series, size_t first);

void series_set_free(struct series_set *set);
