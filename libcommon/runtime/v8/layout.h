/* SPDX-License-Identifier: MIT */
/* The layout of V8's objects, from the v8dbg_* constants that Node keeps for debuggers. */
#pragma once

#include "probe/binary.h"

/* What no constant describes, for one release of V8. */
struct v8_release {
	s32 major, minor;
	s32 code_data; /* in a Code: its deoptimization data or bytecode; its positions follow */
	s32 bytecode_positions;			  /* in a BytecodeArray */
	s32 literals_at, shared_at, inlinings_at; /* indexes into deoptimization data */
	s32 position_flags;	     /* low bits of a code offset in a position table */
	bool lacks_maglev_positions; /* see deopt.h */
};

/* Offsets of fields, and values of instance types. */
struct v8_layout {
	s32 function_shared, shared_name, shared_script, script_name, map_type;
	s32 string_length, string_chars, cons_first, cons_second, thin_actual, external_resource;
	s32 scope_locals;
	s32 shared_type, scope_type, script_type, first_nonstring_type;
	s32 representation_mask, cons_tag, thin_tag, sliced_tag, external_tag, one_byte_tag;

	/* For lines and inlined functions. A type that the release does not have is 0. */
	struct v8_release release; /* all zeroes if it is not known */
	s32 script_source, bytecode_data, frame_bytecode, frame_offset;
	s32 bytecode_register, offset_register;
	s32 code_header, stream_header; /* the bytes before the instructions, in either object */
	s32 code_flags, code_size, baseline_kind;
	s32 code_type, stream_type, bytecode_type, wrapper_type;
	s32 byte_array_types[2], array_types[5];
	u32 bytecode_count;	    /* 0 if their sizes are not known */
	u8 bytecode_sizes[3 * 256]; /* a row for each operand width */
};

/* Read on first use, and kept with the file. NULL if that lacks a constant that names need. */
const struct v8_layout *v8_layout_of(struct binary *binary);
