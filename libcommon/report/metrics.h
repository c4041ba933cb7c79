/* SPDX-License-Identifier: MIT */
/*
 * --metrics: cumulative histograms in Prometheus's text format, for node_exporter's textfile
 * collector. Reports do not reset them. Without the option, these functions do nothing.
 */
#pragma once

#include "bpf/include/cell.h"
#include "report/value.h"

/* Past this many sets of labels, the last label of a new one is "(other)"; later, all are. */
#define METRICS_SERIES_MAX 500

enum family {
	FAMILY_REQUESTS,
	FAMILY_PAUSES,
	FAMILY_SPANS,
	FAMILY_COUNT,
};

/* @key has named values, which become the labels. */
void metrics_add(enum family family, const struct value *key, size_t key_count, u64 ns);
void metrics_add_cell(enum family family, const struct value *key, size_t key_count,
		      const struct cell_count *cell);

/* Replaces the file by a rename, so that a reader, or a full disk, leaves the last whole one. */
int metrics_write(void);

void metrics_free(void);
