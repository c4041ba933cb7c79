/* SPDX-License-Identifier: MIT */
/* What the readers of each assembler's syntax share. */
#pragma once

#include "probe/operands.h"

struct scanner {
	const char *at;
	const struct operand_context *context;
	struct operand *operand; /* being filled in */
	bool has_symbol;	 /* its offset includes a symbol's address */
};

#define WORD_MAX 512

/* Each skips spaces first, and moves on only if it returns true. */
bool scan_take(struct scanner *scanner, const char *token);
bool scan_word(struct scanner *scanner, char word[WORD_MAX]);
bool scan_number(struct scanner *scanner, u64 *number);

/* Adds one number or symbol, with its sign, to the operand's offset. */
bool scan_term(struct scanner *scanner);

/* Adds one or more, as in 8+table-4. */
bool scan_sum(struct scanner *scanner);

/* Each reads the text after the size, and returns the operand's kind. */
enum operand_kind scan_att(struct scanner *scanner);
enum operand_kind scan_intel(struct scanner *scanner);
enum operand_kind scan_arm64(struct scanner *scanner);

/* Whether the text after the size is a register or an address in Intel's syntax. */
bool is_intel(const char *text);
