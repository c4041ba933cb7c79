/* SPDX-License-Identifier: MIT */
/* The two kinds of native frame in Ruby that the unwinder cannot step out of by itself. */
#pragma once

#include "stack/reader.h"

/* Whether @native is code that YJIT generated. */
bool ruby_is_yjit(const struct native_frame *native);

/* A frame reader's step(). */
bool ruby_step_out(struct runtime_walk *walk, const struct native_frame *native,
		   struct cursor *cursor, enum step *result);
