/* SPDX-License-Identifier: MIT */
/* The tokenizer that the parsers of each assembler syntax share. */
#pragma once

#include "bpf/include/operand.h"
#include "util/base.h"

struct scanner {
	const char *at;
	/* These three are as in struct operand_context. */
	u64 site;
	bool (*resolve)(void *data, const char *name, u64 *address);
	void *data;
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
