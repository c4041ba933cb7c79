/* SPDX-License-Identifier: MIT */
/* The tables in which V8 maps machine code and bytecode to the source. */
#pragma once

#include "runtime/v8/heap.h"

/* A source position, as V8 packs it. 0 is an unknown one. */
union v8_position {
	u64 word;
	struct {
		u64 is_external : 1; /* in V8's own source */
		u64 offset : 30;     /* in the script, plus one */
		u64 inlining : 16;   /* the index of the inlined call that it is in, plus one */
	};
};

/* The position of the code at @offset, from the source position table at @table. */
union v8_position v8_position_at(const struct v8_heap *heap, u64 table, s64 offset);

/* The offset in @bytecode of the baseline code at @offset, from that code's @table. */
bool v8_baseline_offset(const struct v8_heap *heap, u64 table, u64 bytecode, s64 *offset);
