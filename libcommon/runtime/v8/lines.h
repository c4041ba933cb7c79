/* SPDX-License-Identifier: MIT */
/* The line numbers of JavaScript source. */
#pragma once

#include "runtime/v8/heap.h"

/* The line of the character at @offset in the Script at @script, or 0. */
u32 v8_line(struct v8_heap *heap, u64 script, u32 offset);
