/* SPDX-License-Identifier: MIT */
/* Reads one of V8's arrays of bytes in order, a chunk at a time. */
#pragma once

#include "runtime/v8/heap.h"

struct v8_bytes {
	const struct memory *memory;
	u64 address;
	u32 length, at;
	u32 from, to; /* the part that is in @chunk */
	u8 chunk[1024];
};

/* The bytes begin at offset @data in @array. One that is too long reads as empty. */
struct v8_bytes v8_bytes_of(const struct v8_heap *heap, u64 array, s32 data);

bool v8_next_byte(struct v8_bytes *bytes, u8 *byte);

/* A number has seven bits in each byte, the lowest first. */
bool v8_next_number(struct v8_bytes *bytes, u64 *number);
