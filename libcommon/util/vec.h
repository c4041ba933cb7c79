/* SPDX-License-Identifier: MIT */
/* Typed growing arrays; all zeroes is an empty one. */
#pragma once

#include <stdlib.h>

#include "util/log.h"

#define VEC(type)                \
	struct {                 \
		type *items;     \
		size_t len;      \
		size_t capacity; \
	}

/* Returns @items or a larger copy with room for one more, or NULL. */
static inline void *vec_room(void *items, size_t len, size_t *capacity, size_t item_size)
{
	size_t more = len ? len * 2 : 4;

	if (items && len < *capacity)
		return items;
	items = reallocarray(items, more, item_size);
	if (items)
		*capacity = more;
	return items;
}

/* Appends a value. Evaluates to 0 or -ENOMEM. */
#define vec_push(vec, ...)                                                         \
	({                                                                         \
		void *room_ = vec_room((vec)->items, (vec)->len, &(vec)->capacity, \
				       sizeof(__typeof__(*(vec)->items)));         \
		if (room_) {                                                       \
			(vec)->items = room_;                                      \
			(vec)->items[(vec)->len++] = __VA_ARGS__;                  \
		}                                                                  \
		room_ ? 0 : fail_memory();                                         \
	})

/* Removes the item at @index by moving the last one there. */
#define vec_remove(vec, index) ((vec)->items[index] = (vec)->items[--(vec)->len])

#define vec_sort(vec, compare)                                                             \
	do {                                                                               \
		if ((vec)->len)                                                            \
			qsort((vec)->items, (vec)->len, sizeof(__typeof__(*(vec)->items)), \
			      compare);                                                    \
	} while (0)

#define vec_free(vec) (free((vec)->items), memset((vec), 0, sizeof(*(vec))))

/* @item points to each item in turn. */
#define vec_for_each(item, vec) \
	for (__auto_type item = (vec)->items; item && item < (vec)->items + (vec)->len; item++)

typedef VEC(const char *) strings_t;
typedef VEC(pid_t) pids_t;
