/* SPDX-License-Identifier: MIT */
/* Names by address: of a file's functions, of the kernel's, or of a JIT's. All zeroes is empty. */
#pragma once

#include "util/buf.h"
#include "util/vec.h"

/* Names past these are left out, with a warning. */
#define TABLE_BYTES_MAX (64 << 20)
#define ALL_TABLES_BYTES_MAX (256 << 20)

struct table_entry {
	u64 address;
	u32 size; /* 0 reaches to the next entry */
	u32 name_at;
};

struct table {
	VEC(struct table_entry) entries;
	struct buf names;
};

/* Of two entries at one address, the one that was added later counts. */
int table_add(struct table *table, u64 address, u64 size, const char *name);
void table_sort(struct table *table);

/* After table_sort(). NULL if no entry covers @address. */
const struct table_entry *table_find(const struct table *table, u64 address);

static inline const char *table_name(const struct table *table, const struct table_entry *entry)
{
	return table->names.data + entry->name_at;
}

/* Adds what @parse makes of each line of @fd, which it closes, and sorts the table. */
int table_read(struct table *table, int fd, int (*parse)(struct table *table, char *line));

void table_free(struct table *table);
