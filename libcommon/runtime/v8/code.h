/* SPDX-License-Identifier: MIT */
/* Finds the Code object of an address in V8's generated code. */
#pragma once

#include "runtime/v8/heap.h"

struct v8_code {
	u64 object;
	u64 start;     /* of its instructions */
	u64 data;      /* optimized code's deoptimization data, or baseline code's bytecode */
	u64 positions; /* its table; see positions.h */
};

bool v8_code_find(const struct v8_heap *heap, u64 address, struct v8_code *code);
