/* SPDX-License-Identifier: MIT */
/*
 * Reads objects from a process's V8 heap. The heap is untrusted and moves while we read, so every
 * object's type is checked, every length is bounded, and any doubt gives no result.
 */
#pragma once

#include "process/memory.h"
#include "runtime/v8/layout.h"
#include "util/map.h"

#define V8_WORD 8
#define V8_ARRAY_DATA 16 /* an array has its map and its length before that */

/* One process's heap. */
struct v8_heap {
	const struct v8_layout *layout;
	struct memory memory;
	u64 stack_top; /* of the main thread; 0 if unknown */

	/* Caches; they start as zeroes. */
	struct map names;   /* by the address of a SharedFunctionInfo */
	struct map scripts; /* their lines, by the address of a Script */
	struct map places;  /* by struct v8_place */
	size_t line_count;  /* in @scripts */
};

/* A pointer to an object is its address plus one. A small integer is in the high half. */
static inline bool v8_is_object(u64 word)
{
	return (word & 7) == 1;
}

static inline bool v8_is_string(const struct v8_heap *heap, int type)
{
	return type >= 0 && type < heap->layout->first_nonstring_type;
}

bool v8_read(const struct v8_heap *heap, u64 object, s64 offset, void *to, size_t size);

/* 0, which is no object, if it cannot be read. */
u64 v8_word(const struct v8_heap *heap, u64 object, s64 offset);

/* The instance type, or -1. A moved object gives -1, as its first word is a forwarding address. */
int v8_type(const struct v8_heap *heap, u64 object);

/* The type of the objects that have @map as their first word, or -1. */
int v8_type_in_map(const struct v8_heap *heap, u64 map);

/* The length of an array of any kind. */
u32 v8_length(const struct v8_heap *heap, u64 array);

/* An element of an array of pointers, weak or strong; or 0. */
u64 v8_element(const struct v8_heap *heap, u64 array, u32 index);

bool v8_is_byte_array(const struct v8_heap *heap, u64 object);

void v8_heap_free(void *data);
