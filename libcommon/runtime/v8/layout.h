/* SPDX-License-Identifier: MIT */
/* The layout of V8's objects, from the v8dbg_* constants that Node keeps for debuggers. */
#pragma once

#include "probe/binary.h"

/* Offsets of fields, and values of instance types. */
struct v8_layout {
	s32 function_shared, shared_name, shared_script, script_name, map_type;
	s32 string_length, string_chars, cons_first, cons_second, thin_actual, external_resource;
	s32 scope_locals;
	s32 shared_type, scope_type, script_type, first_nonstring_type;
	s32 representation_mask, cons_tag, thin_tag, sliced_tag, external_tag, one_byte_tag;
};

/* Read on first use, and kept with the file. NULL if that lacks any of the constants. */
const struct v8_layout *v8_layout_of(struct binary *binary);
