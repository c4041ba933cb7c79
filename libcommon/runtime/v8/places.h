/* SPDX-License-Identifier: MIT */
/* Which functions run at a place in V8's machine code or bytecode, and at which lines. */
#pragma once

#include "runtime/v8/heap.h"
#include "stack/frame.h"

#define V8_CALLS_MAX 16

struct v8_place {
	u64 shared;   /* the function that the code must be of; 0 accepts any optimized code */
	u64 bytecode; /* a BytecodeArray, or 0 for machine code */
	u64 at;	      /* the offset from that pointer, or the instruction's address */
};

/* The inlined functions, innermost first, and then the one that was compiled. */
struct v8_calls {
	size_t count; /* 0 if the place is unknown */
	const struct frame *frames[V8_CALLS_MAX];
};

struct v8_calls v8_calls_at(struct v8_heap *heap, struct frames *frames, struct v8_place place);
