// SPDX-License-Identifier: MIT
/* Reads the vDSO's symbols through libbcc. */
#include "probe/vdso.h"

#include <bcc/bcc_elf.h>

struct walk {
	symbol_visitor *visit;
	void *data;
	int result;
};

/* The vDSO is linked at address 0, so a symbol's address is its offset. */
static int visit_function(const char *name, uint64_t address, uint64_t size, void *data)
{
	struct walk *walk = data;

	walk->result = walk->visit(&(struct symbol){ name, address, size, true }, walk->data);
	return walk->result ? -1 : 0;
}

int vdso_symbols_each(symbol_visitor *visit, void *data)
{
	struct walk walk = { visit, data };

	bcc_elf_foreach_vdso_sym(visit_function, &walk);
	return walk.result;
}
