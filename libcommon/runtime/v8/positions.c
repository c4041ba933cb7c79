// SPDX-License-Identifier: MIT
/* Decodes V8's position tables. Each is a series of differences, seven bits to a byte. */
#include "runtime/v8/positions.h"

#include "runtime/v8/bytes.h"

#define WIDE_PREFIXES 2 /* the first bytecodes; they make the next one's operands wider */

union v8_position v8_position_at(const struct v8_heap *heap, u64 table, s64 offset)
{
	struct v8_bytes bytes = v8_bytes_of(heap, table, V8_ARRAY_DATA);
	union v8_position position = {}, unknown = {};
	s64 code = -1; /* stands for the function's entry */
	u64 step, change;

	if (!v8_is_byte_array(heap, table))
		return unknown;
	while (bytes.at < bytes.length) {
		if (!v8_next_number(&bytes, &step) || !v8_next_number(&bytes, &change))
			return unknown;
		code += (u32)step >> heap->layout->release.position_flags;
		if (code > offset)
			break;
		position.word += change >> 1 ^ -(change & 1); /* the lowest bit is the sign */
	}
	return position.is_external ? unknown : position;
}

static bool skip_bytecode(const struct v8_layout *v8, struct v8_bytes *bytecode)
{
	u32 row = 0;
	u8 code, size;

	if (!v8_next_byte(bytecode, &code))
		return false;
	if (code < WIDE_PREFIXES) {
		row = code + 1;
		if (!v8_next_byte(bytecode, &code))
			return false;
	}
	size = code < v8->bytecode_count ? v8->bytecode_sizes[row * v8->bytecode_count + code] : 0;
	bytecode->at += size - 1;
	return size;
}

/* The table has the size of the prologue, and then that of the machine code for each bytecode. */
bool v8_baseline_offset(const struct v8_heap *heap, u64 table, u64 bytecode, s64 *offset)
{
	struct v8_bytes sizes = v8_bytes_of(heap, table, V8_ARRAY_DATA);
	struct v8_bytes codes = v8_bytes_of(heap, bytecode, heap->layout->bytecode_data);
	u64 end, size, wanted = (u64)*offset;

	if (!v8_is_byte_array(heap, table) || !v8_next_number(&sizes, &end))
		return false;
	for (*offset = -1; end <= wanted; end += size) {
		*offset = codes.at;
		if (!v8_next_number(&sizes, &size) || !skip_bytecode(heap->layout, &codes))
			return false;
	}
	return true;
}
