/* SPDX-License-Identifier: MIT */
/* Go programs. Their runtime needs a function table, so even a stripped one has names. */
#pragma once

#include "probe/binary.h"

bool is_go(struct binary *binary);

/* 19 for go1.19.8. 0 if the file is not Go, or is from before 1.18. */
unsigned int go_version(struct binary *binary);

/* As symbols_each(), over the function table of Go 1.18 or later. */
int go_functions_each(struct binary *binary, symbol_visitor *visit, void *data);

/* The same over the @size bytes of a table whose first function is at @text. */
int go_table_each(const void *table, size_t size, u64 text, symbol_visitor *visit, void *data);

/* Visits each inlined call, with only the callee's name. */
int go_inlined_calls_each(struct binary *binary, symbol_visitor *visit, void *data);

/* A function's record ends with two arrays of offsets. These index them. */
#define GO_PCDATA_INLINE_INDEX 2
#define GO_FUNCDATA_INLINE_TREE 3

/* The addresses of the function table's parts, and the sizes that differ between releases. */
struct go_table_parts {
	u64 text, names, units, files, values, functions;
	u64 funcdata; /* 0 if it was not found */
	u64 function_count;
	size_t instruction_size, record_size, call_size, call_name_at;
};

/* Leaves @result as it is if the file has no table. */
void go_table_locate(struct binary *binary, struct go_table_parts *result);
