// SPDX-License-Identifier: MIT
/* Decodes V8's position tables. Each is a series of differences, seven bits to a byte. */
#include "runtime/v8/positions.h"

#define POSITION_BYTES_MAX (1 << 20)
#define WIDE_PREFIXES 2 /* the first bytecodes; they make the next one's operands wider */

/* Reads an array of bytes from start to end. */
struct bytes {
	const struct memory *memory;
	u64 address;
	u32 length, at;
	u32 from, to; /* the part that is in @chunk */
	u8 chunk[1024];
};

static struct bytes bytes_of(const struct v8_heap *heap, u64 array, s32 data)
{
	u32 length = v8_length(heap, array);

	return (struct bytes){ &heap->memory, array - 1 + data,
			       length <= POSITION_BYTES_MAX ? length : 0 };
}

static bool next_byte(struct bytes *bytes, u8 *byte)
{
	if (bytes->at >= bytes->length)
		return false;
	if (bytes->at >= bytes->to) {
		bytes->from = bytes->at;
		bytes->to = min(bytes->at + (u32)sizeof(bytes->chunk), bytes->length);
		if (!memory_read(bytes->memory, bytes->address + bytes->from, bytes->chunk,
				 bytes->to - bytes->from))
			return false;
	}
	*byte = bytes->chunk[bytes->at++ - bytes->from];
	return true;
}

static bool next_number(struct bytes *bytes, u64 *number)
{
	u8 byte;

	*number = 0;
	for (int shift = 0; shift < 64 && next_byte(bytes, &byte); shift += 7) {
		*number |= (u64)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return true;
	}
	return false;
}

union v8_position v8_position_at(const struct v8_heap *heap, u64 table, s64 offset)
{
	struct bytes bytes = bytes_of(heap, table, V8_ARRAY_DATA);
	union v8_position position = {}, unknown = {};
	s64 code = -1; /* stands for the function's entry */
	u64 step, change;

	if (!v8_is_byte_array(heap, table))
		return unknown;
	while (bytes.at < bytes.length) {
		if (!next_number(&bytes, &step) || !next_number(&bytes, &change))
			return unknown;
		code += (u32)step >> heap->layout->release.position_flags;
		if (code > offset)
			break;
		position.word += change >> 1 ^ -(change & 1); /* the lowest bit is the sign */
	}
	return position.is_external ? unknown : position;
}

static bool skip_bytecode(const struct v8_layout *v8, struct bytes *bytecode)
{
	u32 row = 0;
	u8 code, size;

	if (!next_byte(bytecode, &code))
		return false;
	if (code < WIDE_PREFIXES) {
		row = code + 1;
		if (!next_byte(bytecode, &code))
			return false;
	}
	size = code < v8->bytecode_count ? v8->bytecode_sizes[row * v8->bytecode_count + code] : 0;
	bytecode->at += size - 1;
	return size;
}

/* The table has the size of the prologue, and then that of the machine code for each bytecode. */
bool v8_baseline_offset(const struct v8_heap *heap, u64 table, u64 bytecode, s64 *offset)
{
	struct bytes sizes = bytes_of(heap, table, V8_ARRAY_DATA);
	struct bytes codes = bytes_of(heap, bytecode, heap->layout->bytecode_data);
	u64 end, size, wanted = (u64)*offset;

	if (!v8_is_byte_array(heap, table) || !next_number(&sizes, &end))
		return false;
	for (*offset = -1; end <= wanted; end += size) {
		*offset = codes.at;
		if (!next_number(&sizes, &size) || !skip_bytecode(heap->layout, &codes))
			return false;
	}
	return true;
}
