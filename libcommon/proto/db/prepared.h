/* SPDX-License-Identifier: MIT */
/*
 * The texts of a connection's prepared statements, by name or id. The connections of a pool prepare
 * the same statements, so equal texts are stored once. All tables share one budget of memory, and
 * past a limit the least recently used statement is forgotten. Not thread-safe.
 */
#pragma once

#include "proto/db/query.h"
#include "util/map.h"

#define PREPARED_MAX 4096	 /* of one connection */
#define PREPARED_BYTES (8 << 20) /* of all */

/* All zeroes is an empty one. It must not move while it has entries. */
struct prepared_table {
	struct map names;
};

/* Gives @key the statement of @query. If memory runs out, @key is forgotten instead. */
void prepared_add(struct prepared_table *table, const void *key, size_t key_size,
		  const struct query *query);

/* Appends the statement of @key to that of @query. Returns false if @key is unknown. */
bool prepared_describe(struct prepared_table *table, const void *key, size_t key_size,
		       struct query *query);

void prepared_remove(struct prepared_table *table, const void *key, size_t key_size);

/* Leaves an empty table. */
void prepared_free(struct prepared_table *table);
