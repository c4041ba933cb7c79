/* SPDX-License-Identifier: MIT */
/* Reading the assembler text in which a USDT note says where its arguments are. */
#pragma once

#include "bpf/include/operand.h"
#include "util/base.h"

#define USDT_ARGS_MAX 12

struct operand_context {
	int machine; /* EM_X86_64 or EM_AARCH64; on any other, every operand is unknown */
	u64 site;    /* the probe's address */
	/* Finds a symbol's address. May be NULL. */
	bool (*resolve)(void *data, const char *name, u64 *address);
	void *data;
};

struct operands {
	size_t count;
	struct operand items[USDT_ARGS_MAX];
	struct {
		const char *text; /* into the string that was parsed */
		size_t len;
	} source[USDT_ARGS_MAX];
};

/* Never fails: an operand that cannot be read is OPERAND_UNKNOWN, and the rest are still read. */
void operands_parse(const char *text, const struct operand_context *context,
		    struct operands *result);

/* "int32", "uint64", "double", or "unknown". */
const char *operand_type_name(const struct operand *operand);
