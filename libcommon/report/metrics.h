/* SPDX-License-Identifier: MIT */
/*
 * --metrics: histograms, counters and gauges in Prometheus's text format, for node_exporter's
 * textfile collector. Reports do not reset them. Without the option, these functions do nothing.
 */
#pragma once

#include "bpf/include/cell.h"
#include "report/value.h"

enum family {
	FAMILY_REQUESTS,
	FAMILY_PAUSES,
	FAMILY_SPANS,
	FAMILY_REQUESTS_OPEN,	/* a gauge */
	FAMILY_REQUESTS_FAILED, /* a counter, with a "reason" label */
	FAMILY_REQUEST_PARTS,	/* a counter of seconds, with a "part" label */
	FAMILY_QUERIES,		/* and the same three for them */
	FAMILY_QUERIES_OPEN,
	FAMILY_QUERIES_FAILED,
	FAMILY_QUERY_PARTS,
	FAMILY_SPAN_PARTS,
	FAMILY_COUNT,
};

/* Adds to a histogram. Here and below, @key has named values, which become the labels. */
void metrics_add(enum family family, const struct value *key, size_t key_count, u64 ns);
void metrics_add_cell(enum family family, const struct value *key, size_t key_count,
		      const struct cell_count *cell);

/* Adds @amount to a counter, or to a gauge that is being summed up after metrics_zero(). */
void metrics_count(enum family family, const struct value *key, size_t key_count, double amount);

/* Sets a gauge, once after each metrics_zero(). */
void metrics_set(enum family family, const struct value *key, size_t key_count, double value);

/* Sets every series of a gauge to 0, so that those which are not set again do not go stale. */
void metrics_zero(enum family family);

/* Checks that the file can be written, and changes nothing yet. */
int metrics_open(void);

/* Replaces the file by a rename, so that a reader, or a full disk, leaves the last whole one. */
int metrics_write(bool is_last);

void metrics_free(void);
