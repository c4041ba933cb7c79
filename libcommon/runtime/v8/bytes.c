// SPDX-License-Identifier: MIT
/* Reads bytes and variable-length numbers from an array in V8's heap. */
#include "runtime/v8/bytes.h"

#define POSITION_BYTES_MAX (1 << 20)

struct v8_bytes v8_bytes_of(const struct v8_heap *heap, u64 array, s32 data)
{
	u32 length = v8_length(heap, array);

	return (struct v8_bytes){ &heap->memory, array - 1 + data,
				  length <= POSITION_BYTES_MAX ? length : 0 };
}

bool v8_next_byte(struct v8_bytes *bytes, u8 *byte)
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

bool v8_next_number(struct v8_bytes *bytes, u64 *number)
{
	u8 byte;

	*number = 0;
	for (int shift = 0; shift < 64 && v8_next_byte(bytes, &byte); shift += 7) {
		*number |= (u64)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return true;
	}
	return false;
}
