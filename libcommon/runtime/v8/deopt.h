/* SPDX-License-Identifier: MIT */
/*
 * In Node 24, code from the Maglev compiler has no position table. It does have *deoptimization
 * points*: the calls and checks at which it can fall back to the interpreter. Each lists the
 * interpreter's frames at that point, and so the inlined functions and their places.
 */
#pragma once

#include "runtime/v8/code.h"

#define V8_POINT_FRAMES_MAX 16

struct v8_point {
	size_t count;
	struct {
		u64 shared, bytecode;
		s64 offset;
	} frames[V8_POINT_FRAMES_MAX]; /* outermost first */
};

bool v8_has_only_points(const struct v8_heap *heap, const struct v8_code *code);

/*
 * Reads the nearest point on each side of the byte at @offset. At a call's last byte both are that
 * call. A point that is not found has no frames.
 */
void v8_points_around(const struct v8_heap *heap, const struct v8_code *code, u64 offset,
		      struct v8_point points[2]);
