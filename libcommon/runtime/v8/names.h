/* SPDX-License-Identifier: MIT */
/* The names of JavaScript functions. */
#pragma once

#include "runtime/v8/heap.h"
#include "stack/frame.h"

/* The frame, with no line, of the SharedFunctionInfo at @shared; or NULL. */
const struct frame *v8_function(struct v8_heap *heap, struct frames *frames, u64 shared);
