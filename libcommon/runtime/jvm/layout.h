/* SPDX-License-Identifier: MIT */
/* Where HotSpot keeps things. It exports tables of its own structures, vmStructs, for debuggers. */
#pragma once

#include "process/memory.h"

#define JVM_RELEASE_OLDEST 11
#define JVM_RELEASE_NEWEST 25

/* The exported variables that point to the tables. */
struct jvm_tables {
	u64 fields, types;
};

/* A member of a C++ class. */
struct jvm_field {
	u64 offset; /* for a static member, its address; for a whole class, its size */
	u64 size;   /* 0 if this release lacks it */
};

struct jvm_layout {
	u32 release;
	struct jvm_field version, heaps, call_stub_return; /* static */
	struct jvm_field array_length, array_data;
	struct jvm_field heap_memory, heap_segment_map, heap_segment_shift, space_start, space_end;
	struct jvm_field block, block_used;
	struct jvm_field blob_name, blob_size, blob_frame_words, blob_frame_complete;
	struct jvm_field compile_id, compiled_method, stubs, original_pc;
	struct jvm_field pc_table, pc_table_end, scopes, metadata;
	struct jvm_field code, deopt_handler, deopt_handle_handler; /* addresses, or offsets */
	struct jvm_field immutable_data, blob_data, mutable_data;   /* from release 23 or 25 */
	struct jvm_field pc_entry, pc_offset, pc_scope;
	struct jvm_field method_body, body, body_pool, body_flags, body_code_size, body_name;
	struct jvm_field pool, pool_class, pool_source, class_source, class_name;
	struct jvm_field symbol_length, symbol_text;
};

/* -ENOTSUP for a release that is not known, and -EAGAIN if the tables cannot be read now. */
int jvm_layout_read(struct jvm_layout *layout, const struct memory *memory,
		    const struct jvm_tables *tables);
