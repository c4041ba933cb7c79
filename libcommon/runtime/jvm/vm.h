/* SPDX-License-Identifier: MIT */
/* One running HotSpot JVM: reading its memory, and what has been learned from it. */
#pragma once

#include "runtime/jvm/layout.h"
#include "stack/frame.h"

#define JVM_HEAPS_MAX 8
#define JVM_BLOCK_SIZE 512
#define JVM_BLOCKS 64

/* One part of the code cache, which holds all generated code. */
struct jvm_heap {
	u64 start, end, segment_map, segment_shift;
};

/* All zeroes, but for @memory and @layout, is ready for jvm_begin_stack(). */
struct jvm {
	struct memory memory;
	struct jvm_layout layout;
	struct jvm_heap heaps[JVM_HEAPS_MAX];
	struct frames *frames;
	u64 time;	    /* of the sample */
	bool is_gone;	    /* the process has exited, so only the caches are left */
	struct map methods; /* see method.c */
	struct map sites;   /* see code.c */

	/* Memory that was read for this stack. Most reads are of neighbouring fields. */
	u64 block_numbers[JVM_BLOCKS]; /* plus one */
	u8 blocks[JVM_BLOCKS][JVM_BLOCK_SIZE];
};

void jvm_begin_stack(struct jvm *jvm, struct frames *frames, u64 time);
void jvm_free(void *jvm);

bool jvm_read(struct jvm *jvm, u64 address, void *to, size_t size);

/* These return 0 for what cannot be read. */
u64 jvm_number(struct jvm *jvm, u64 address, size_t size);

static inline u64 jvm_get(struct jvm *jvm, u64 object, struct jvm_field field)
{
	return jvm_number(jvm, object + field.offset, field.size);
}

/* Reads a number in HotSpot's variable-length encoding, UNSIGNED5, and advances @address. */
u32 jvm_next_number(struct jvm *jvm, u64 *address);

/* NULL if @address is outside the code cache. */
const struct jvm_heap *jvm_heap_of(const struct jvm *jvm, u64 address);
