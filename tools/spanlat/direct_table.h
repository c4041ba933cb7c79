/* SPDX-License-Identifier: MIT */
/*
 * Reading version 1 of the table in which the SDK counts spans; docs/instrumenting.md has its
 * layout. The process can write anything there, at any time.
 */
#pragma once

#include "bpf/include/cell.h"
#include "report/value.h"
#include "util/map.h"

#define DIRECT_TABLE_SIZE 75728960

/* All zeroes, but for @fd, is one from which nothing has been taken. */
struct direct_table {
	int fd;
	u64 dropped;
	struct map blocks; /* what each held at the last look, by its number */
};

/* When the process made it, or 0. */
u64 direct_table_created_at(const struct direct_table *table);

/*
 * Calls @take, if not NULL, with what each cell has gained since the last call, and adds the spans
 * that the process could not count to @dropped. A cell's extremes are its edges.
 */
int direct_table_take(struct direct_table *table,
		      int (*take)(const struct value *name, const struct cell_count *cell),
		      u64 *dropped);

void direct_table_close(struct direct_table *table);
