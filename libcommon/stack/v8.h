/* SPDX-License-Identifier: MIT */
/*
 * Naming JavaScript functions from outside, by the v8dbg_* constants that Node keeps for debuggers.
 * The heap is untrusted and moves while we read, so every object's type is checked, every length is
 * bounded, and any doubt gives no name.
 */
#pragma once

#include "probe/binary.h"
#include "stack/frame.h"
#include "util/map.h"

/* Offsets of fields, and values of instance types. */
struct v8_layout {
	s32 function_shared, shared_name, shared_script, script_name, map_type;
	s32 string_length, string_chars, cons_first, cons_second, thin_actual, external_resource;
	s32 scope_locals;
	s32 shared_type, scope_type, script_type, first_nonstring_type;
	s32 representation_mask, cons_tag, thin_tag, sliced_tag, external_tag, one_byte_tag;
};

/* One process's heap. All zeroes, but for @pid, is one that nothing was read from. */
struct v8_heap {
	pid_t pid;
	/* Reads the process unless this is set. */
	bool (*read)(u64 address, void *to, size_t size);
	struct map names; /* by the address of a SharedFunctionInfo */
};

/* NULL if the file lacks any of the constants. The caller frees it. */
struct v8_layout *v8_layout_read(struct binary *binary);

/* "name script", for the words that a struct link has of a function; or NULL. */
const struct frame *v8_frame(struct v8_heap *heap, const struct v8_layout *layout,
			     const u64 *function_words);

void v8_heap_free(struct v8_heap *heap);
