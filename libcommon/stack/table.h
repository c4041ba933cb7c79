/* SPDX-License-Identifier: MIT */
/* Names by address: of a file's functions, of the kernel's, or of a JIT's. All zeroes is empty. */
#pragma once

#include "probe/symbols.h"
#include "util/buf.h"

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
	bool is_paged_out; /* @names is a mapping of a file */
};

/* Of two entries at one address, the one that was added later counts. */
int table_add(struct table *table, u64 address, u64 size, const char *name);

/* A visitor for symbols_each() that adds each function. */
int table_add_function(const struct symbol *symbol, void *table);

void table_sort(struct table *table);

/* Moves the names to a temporary file, if they are many. Nothing may be added afterwards. */
void table_page_out(struct table *table);

/*
 * After table_sort(): the name of the entry that covers @address. NULL if there is none, or if
 * @table is NULL. @start, which may be NULL, gets the entry's address.
 */
const char *table_find(const struct table *table, u64 address, u64 *start);

/* Adds what @parse makes of each line of @fd, which may be -1. Closes it, and sorts. */
void table_read(struct table *table, int fd, int (*parse)(struct table *table, char *line));

void table_free(void *data); /* takes a struct table, so that attachments can use it */
