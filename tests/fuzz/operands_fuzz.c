// SPDX-License-Identifier: MIT
/* A note's descriptor, and then its operands as either machine's. */
#include "fuzz.h"
#include "probe/usdt.h"

static bool resolve(void *unused __maybe_unused, const char *name, u64 *address)
{
	*address = strlen(name) << 60;
	return name[0] != 'x';
}

static void check(const char *text, int machine, u8 last_register)
{
	struct operands operands;

	operands_parse(text, &(struct operand_context){ machine, 0x1000, resolve }, &operands);
	assert(operands.count <= USDT_ARGS_MAX);
	for (const struct operand *operand = operands.items;
	     operand < operands.items + operands.count; operand++) {
		assert(*operand_type_name(operand));
		if (operand->kind == OPERAND_UNKNOWN)
			continue;
		assert(operand->base <= last_register ||
		       (operand->base == NO_REGISTER && operand->kind != OPERAND_REGISTER));
		assert(operand->index <= last_register || operand->index == NO_REGISTER);
		assert(__builtin_popcount(operand->size) == 1 && operand->size <= 8 &&
		       operand->shift <= 8);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct usdt usdt;

	if (usdt_parse(&(GElf_Ehdr){}, size, (const char *)data, size, &usdt))
		return 0;
	check(usdt.arguments, EM_X86_64, X86_SP);
	check(usdt.arguments, EM_AARCH64, ARM64_SP);
	free(usdt.provider);
	return 0;
}
