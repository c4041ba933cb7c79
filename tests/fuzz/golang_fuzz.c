// SPDX-License-Identifier: MIT
/* Go's function table, which takes few branches. Finding it in a file is elf_fuzz.c's part. */
#include "fuzz.h"
#include "probe/golang.h"

static int visit(const struct symbol *symbol, void *end)
{
	assert(symbol->name + strlen(symbol->name) < (const char *)end);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	go_table_each(data, size, 0x400000, visit, (void *)(data + size));
	return 0;
}
