/* SPDX-License-Identifier: MIT */
/* Decodes the table in which a CPython code object maps its bytecode to lines of source. */
#pragma once

#include "util/base.h"

struct python_lines {
	u32 minor; /* of the release, which decides the encoding */
	u32 first_line;
	const u8 *next, *end; /* the table, which is untrusted */
};

/* The line of the instruction that is @offset bytes into the bytecode, or 0 if it has none. */
u32 python_line(struct python_lines lines, u64 offset);
