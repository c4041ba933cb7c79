/* SPDX-License-Identifier: MIT */
/*
 * A *series* is the histogram of one metric under one key, such as the latency of one route. This
 * is the bounded table of them, and its report for one interval.
 *
 * A report has the busiest keys, up to the set's limit. The others are *merged away*: the last part
 * of their key becomes "(other)", and if that gives more than an eighth of the limit, all parts do.
 * Between reports the table holds half as many keys again, so that a new key can prove itself busy.
 */
#pragma once

#include "report/hist.h"
#include "report/value.h"
#include "util/map.h"

#define SERIES_KEY_MAX 4
#define SERIES_MAX 1024
#define SERIES_UNLIMITED (~0UL / 2) /* for keys that are few by their nature */
#define SERIES_OTHER "(other)"

/* The time that one report covers. */
struct period {
	u64 start, end;
	bool is_last;
};

struct metric {
	const char *name;
	const char *unit;    /* "ns" makes it a time */
	int order;	     /* among the metrics of one key; the rest follow the one with 0 */
	bool is_multiplexed; /* its values are estimates */
};

extern const struct metric metric_latency;

struct series {
	const struct metric *metric;
	struct value key[SERIES_KEY_MAX]; /* named */
	size_t key_count;
	struct hist hist; /* since the last report */

	/* Private. */
	u64 lookups;	   /* since the last report */
	u64 ranked_weight; /* its weight when the table last made room */
	bool has_returned; /* its key was merged away before */
};

struct series_set {
	struct map map;
	size_t limit;	   /* 0 means SERIES_MAX */
	bool by_total;	   /* the busiest are those with the largest sum, and are reported first */
	size_t extra_size; /* see series_extra() */
	/* Adds one series' extra bytes to another's, and frees what they own. May be NULL. */
	void (*merge_extra)(struct series *into, struct series *from);

	/* Private. */
	struct buf encoded_key;
	const struct metric *first_metric;
	size_t full_at;
	u16 *departed; /* fingerprints of the keys that were merged away lately */
};

typedef void series_printer_t(void *context, struct buf *out, const struct series *series);

/* The set's @extra_size bytes that each series has for the caller. They start as zeroes. */
static inline void *series_extra(const struct series *series)
{
	return (void *)(series + 1);
}

/*
 * Finds or adds a series, and copies its key. Adding one may merge others away, which invalidates
 * pointers to them. NULL when memory runs out.
 */
struct series *series_get(struct series_set *set, const struct value *key, size_t key_count,
			  const struct metric *metric);

struct series *series_find(struct series_set *set, const struct value *key, size_t key_count,
			   const struct metric *metric);

/* Moves the contents of @series to the series of @key, and removes it unless that is itself. */
void series_rekey(struct series_set *set, struct series *series, const struct value *key);

/* Merges away the keys beyond the limit. Reports do this themselves. */
void series_trim(struct series_set *set);

/* Adds a value under a key, and counts it as lost if that fails. */
void series_add(struct series_set *set, const struct value *key, size_t key_count, u64 latency);

/*
 * Prints each series that is not empty, in the order of their keys, and empties it: as a
 * `histogram` object in JSON, or else by @print_text.
 */
int series_report(struct series_set *set, const struct period *period, series_printer_t *print_text,
		  void *context);

/* Calls @visit as series_report() does @print_text, but in @compare's order, and in JSON too. */
int series_visit(struct series_set *set,
		 int (*compare)(const struct series *, const struct series *),
		 series_printer_t *visit, void *context);
int series_compare_keys(const struct series *a, const struct series *b);

bool series_is_time(const struct series *series);

/* The key's values with commas between them, from part @first on. */
void series_put_key(struct buf *out, const struct series *series, size_t first);

/* For times: that key as in "@us[GET, /route1]:", and a row for each power of two. */
void series_put_log2(struct buf *out, const struct series *series, size_t first);

void series_set_free(struct series_set *set);
