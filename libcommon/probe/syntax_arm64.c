// SPDX-License-Identifier: MIT
/* Parses AArch64 operands. */
#include <stdlib.h>

#include "probe/syntax.h"

#define PAGE_BITS 0xfff

/* @is_half tells w5 from x5. */
static bool scan_register(struct scanner *scanner, u8 *number, bool *is_half)
{
	const char *start = scanner->at;
	char word[WORD_MAX], *end;
	unsigned long index;

	if (!scan_word(scanner, word))
		return false;
	*is_half = word[0] == 'w';
	index = strtoul(word + 1, &end, 10);
	if (streq(word, "sp"))
		*number = ARM64_SP;
	else if ((word[0] == 'x' || *is_half) && end != word + 1 && !*end && index <= ARM64_SP)
		*number = index;
	else
		scanner->at = start;
	return scanner->at != start;
}

/* What may follow an index: ", lsl 2", ", sxtw 2" or ", uxtw". */
static bool scan_extension(struct scanner *scanner, bool is_half)
{
	struct operand *operand = scanner->operand;
	u64 shift = 0;

	if (!scan_take(scanner, ","))
		return !is_half;
	if (is_half && scan_take(scanner, "sxtw"))
		operand->flags |= OPERAND_INDEX_S32;
	else if (is_half && scan_take(scanner, "uxtw"))
		operand->flags |= OPERAND_INDEX_U32;
	else if (is_half || !scan_take(scanner, "lsl"))
		return false;
	scan_take(scanner, "#");
	scan_number(scanner, &shift);
	operand->shift = shift;
	return shift <= 4;
}

static bool scan_displacement(struct scanner *scanner)
{
	struct operand *operand = scanner->operand;
	bool is_half;

	if (scan_register(scanner, &operand->index, &is_half))
		return scan_extension(scanner, is_half);
	scan_take(scanner, "#");
	if (!scan_take(scanner, ":lo12:"))
		return scan_sum(scanner) && !scanner->has_symbol;
	/* The base holds the symbol's page, and files are loaded at whole pages. */
	if (!scan_sum(scanner))
		return false;
	operand->offset &= PAGE_BITS;
	return true;
}

enum operand_kind scan_arm64(struct scanner *scanner)
{
	struct operand *operand = scanner->operand;
	bool is_half;

	if (scan_take(scanner, "[")) {
		if (!scan_register(scanner, &operand->base, &is_half) || is_half ||
		    (scan_take(scanner, ",") && !scan_displacement(scanner)))
			return OPERAND_UNKNOWN;
		return scan_take(scanner, "]") ? OPERAND_MEMORY : OPERAND_UNKNOWN;
	}
	if (scan_take(scanner, "xzr") || scan_take(scanner, "wzr"))
		return OPERAND_CONSTANT;
	if (scan_register(scanner, &operand->base, &is_half))
		return OPERAND_REGISTER;
	scan_take(scanner, "#");
	return scan_sum(scanner) && !scanner->has_symbol ? OPERAND_CONSTANT : OPERAND_UNKNOWN;
}
