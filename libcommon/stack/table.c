// SPDX-License-Identifier: MIT
/* A sorted array of address ranges with names, and a bounded reader for text files of them. */
#include "stack/table.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/temporary.h"

#define LINE_MAX_LEN 4096
#define RESIDENT_NAMES_MAX (1 << 20)
#define FILE_BYTES_MAX (4ULL * TABLE_BYTES_MAX)

static size_t all_bytes; /* of all tables, to bound the tool's memory */

static size_t bytes_of(const struct table *table)
{
	return table->names.len + table->entries.len * sizeof(struct table_entry);
}

int table_add(struct table *table, u64 address, u64 size, const char *name)
{
	size_t at = table->names.len, before = bytes_of(table);
	int err;

	if (all_bytes > ALL_TABLES_BYTES_MAX) {
		log_warn_once("symbols and perf maps take over %d MB in all; the rest is left out",
			      ALL_TABLES_BYTES_MAX >> 20);
		return -E2BIG;
	}
	if (before > TABLE_BYTES_MAX) {
		log_warn_once("a table of symbols is over %d MB; the rest of it is left out",
			      TABLE_BYTES_MAX >> 20);
		return -E2BIG;
	}
	buf_add(&table->names, name, strnlen(name, LINE_MAX_LEN));
	buf_putc(&table->names, '\0');
	if (table->names.failed)
		err = fail_memory();
	else
		err = vec_push(&table->entries,
			       (struct table_entry){ address, min(size, ~0U), at });
	all_bytes += bytes_of(table) - before;
	return err;
}

/* A symbol without a size would also name the stripped functions that follow it. */
int table_add_function(const struct symbol *symbol, void *table)
{
	if (!symbol->is_function || !symbol->size)
		return 0;
	return table_add(table, symbol->address, symbol->size, symbol->name);
}

static int compare_entries(const void *first, const void *second)
{
	const struct table_entry *a = first, *b = second;

	return compare_numbers(a->address, b->address) ?: compare_numbers(a->name_at, b->name_at);
}

void table_sort(struct table *table)
{
	vec_sort(&table->entries, compare_entries);
}

void table_page_out(struct table *table)
{
	size_t size = table->names.len;
	int fd = size > RESIDENT_NAMES_MAX ? open_temporary() : -1;
	void *mapped = MAP_FAILED;

	if (fd < 0)
		return;
	if (write(fd, table->names.data, size) == (ssize_t)size)
		mapped = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	close(fd);
	if (mapped == MAP_FAILED)
		return;
	madvise(mapped, size, MADV_NOHUGEPAGE);
	buf_free(&table->names);
	table->names = (struct buf){ .data = mapped, .len = size };
	table->is_paged_out = true;
}

const char *table_find(const struct table *table, u64 address, u64 *start)
{
	size_t low = 0, high = table ? table->entries.len : 0;
	const struct table_entry *entry;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (table->entries.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	entry = low ? &table->entries.items[low - 1] : NULL;
	if (!entry || (entry->size && address - entry->address >= entry->size))
		return NULL;
	if (start)
		*start = entry->address;
	if (table->is_paged_out) /* drop the pages around the name that was last found */
		madvise(table->names.data, table->names.len, MADV_DONTNEED);
	return table->names.data + entry->name_at;
}

void table_read(struct table *table, int fd, int (*parse)(struct table *table, char *line))
{
	FILE *file = fdopen(fd, "r");
	char line[LINE_MAX_LEN];
	bool is_start = true;
	int err = 0;

	if (!file) {
		close(fd);
		return;
	}
	/* A line with no newline is skipped: it is too long, or is still being written. */
	for (u64 bytes = 0; !err && bytes < FILE_BYTES_MAX && fgets(line, sizeof(line), file);) {
		char *end = strchr(line, '\n');

		bytes += end ? (size_t)(end - line) + 1 : sizeof(line);
		if (end && is_start) {
			*end = '\0';
			err = parse(table, line);
		}
		is_start = end;
	}
	fclose(file);
	table_sort(table);
}

void table_free(void *data)
{
	struct table *table = data;

	all_bytes -= bytes_of(table);
	vec_free(&table->entries);
	if (table->is_paged_out)
		munmap(table->names.data, table->names.len);
	else
		buf_free(&table->names);
}
