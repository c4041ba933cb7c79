/* SPDX-License-Identifier: MIT */
/*
 * Reads the table in which a process counts its spans for --direct. The process can write anything
 * there at any time, so the table is copied with pread() and nothing in it is trusted.
 */
#pragma once

#include <probekit/internal/table.h>

#include "bpf/include/cell.h"
#include "report/value.h"
#include "util/map.h"

#define DIRECT_TABLE_SIZE ((long)sizeof(struct pk_i_table))

/* To start reading a table, set @fd and leave the rest zero. */
struct direct_table {
	int fd;
	u64 dropped;
	u64 passes;	   /* calls of direct_table_take() */
	struct map blocks; /* what has been reported of each, by its index */
};

/* When the process created the table, or 0 if that cannot be read. */
u64 direct_table_created_at(const struct direct_table *table);

/*
 * Calls @take, if not NULL, with what each cell has gained since the last call, and adds the spans
 * that the process could not count to @dropped. A cell's min and max are its edges.
 */
int direct_table_take(struct direct_table *table,
		      int (*take)(void *context, const struct value *name,
				  const struct cell_count *cell),
		      void *context, u64 *dropped);

void direct_table_close(struct direct_table *table);
