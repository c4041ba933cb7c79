// SPDX-License-Identifier: MIT
/* The input is a series of writes to a table, with a look at it after each. */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "spanlat/direct_table.h"

struct write {
	u32 offset;
	u8 bytes[12];
};

static int take(void *context __maybe_unused, const struct value *name,
		const struct cell_count *cell)
{
	assert(name->len <= 128 && cell->count && cell->min <= cell->max);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct direct_table table = { .fd = memfd_create("table", 0) };
	struct write write;
	u64 dropped = 0;

	assert(!ftruncate(table.fd, DIRECT_TABLE_SIZE));
	for (; size >= sizeof(write); size -= sizeof(write), data += sizeof(write)) {
		memcpy(&write, data, sizeof(write));
		assert(pwrite(table.fd, write.bytes, sizeof(write.bytes),
			      write.offset % DIRECT_TABLE_SIZE) > 0);
		assert(!direct_table_take(&table, take, NULL, &dropped));
	}
	direct_table_close(&table);
	return 0;
}
