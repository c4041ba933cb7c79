/* SPDX-License-Identifier: MIT */
/* The characters of V8's strings. */
#pragma once

#include "runtime/v8/heap.h"
#include "util/buf.h"

struct v8_text {
	u64 address;
	u32 length; /* in characters */
	u32 width;  /* 1 for Latin-1, 2 for UTF-16 */
};

/* Where the characters of @string are. False unless they are in one piece. */
bool v8_text_find(const struct v8_heap *heap, u64 string, struct v8_text *text);

/* Appends @string as UTF-8. A long one is cut, and ends in "…". */
bool v8_text_put(const struct v8_heap *heap, struct buf *out, u64 string);
