// SPDX-License-Identifier: MIT
/* Reads the fields, types and elements of V8's objects. */
#include "runtime/v8/heap.h"

#define WEAK_BIT 2ULL

bool v8_read(const struct v8_heap *heap, u64 object, s64 offset, void *to, size_t size)
{
	return v8_is_object(object) && memory_read(&heap->memory, object - 1 + offset, to, size);
}

u64 v8_word(const struct v8_heap *heap, u64 object, s64 offset)
{
	return v8_is_object(object) ? memory_word(&heap->memory, object - 1 + offset) : 0;
}

int v8_type_in_map(const struct v8_heap *heap, u64 map)
{
	u16 type;

	return v8_read(heap, map, heap->layout->map_type, &type, sizeof(type)) ? type : -1;
}

int v8_type(const struct v8_heap *heap, u64 object)
{
	return v8_type_in_map(heap, v8_word(heap, object, 0));
}

u32 v8_length(const struct v8_heap *heap, u64 array)
{
	return v8_word(heap, array, V8_WORD) >> 32;
}

static bool is_one_of(int type, const s32 *types, size_t count)
{
	while (type > 0 && count--) {
		if (types[count] == type)
			return true;
	}
	return false;
}

u64 v8_element(const struct v8_heap *heap, u64 array, u32 index)
{
	const struct v8_layout *v8 = heap->layout;

	if (!is_one_of(v8_type(heap, array), v8->array_types, ARRAY_SIZE(v8->array_types)) ||
	    index >= v8_length(heap, array))
		return 0;
	return v8_word(heap, array, V8_ARRAY_DATA + (s64)index * V8_WORD) & ~WEAK_BIT;
}

bool v8_is_byte_array(const struct v8_heap *heap, u64 object)
{
	const struct v8_layout *v8 = heap->layout;

	return is_one_of(v8_type(heap, object), v8->byte_array_types,
			 ARRAY_SIZE(v8->byte_array_types));
}

void v8_heap_free(void *data)
{
	struct v8_heap *heap = data;

	map_free(&heap->names);
	map_free(&heap->scripts);
	map_free(&heap->places);
}
