// SPDX-License-Identifier: MIT
/* A copy is the key of a map entry, which directly follows the entry's value. */
#include "util/intern.h"

struct uses {
	struct map *table;
	size_t count;
};

static struct uses *uses_of(const void *copy)
{
	return (struct uses *)copy - 1;
}

const void *intern(struct map *table, const void *data, size_t size)
{
	struct uses *uses = map_ensure(table, data, size, sizeof(*uses));

	if (!uses)
		return NULL;
	uses->table = table;
	return intern_hold(map_key(uses, NULL));
}

const void *intern_hold(const void *copy)
{
	if (copy)
		uses_of(copy)->count++;
	return copy;
}

void intern_release(const void *copy)
{
	if (copy && !--uses_of(copy)->count)
		map_remove(uses_of(copy)->table, uses_of(copy));
}

size_t intern_size(const void *copy)
{
	size_t size = 0;

	if (copy)
		map_key(uses_of(copy), &size);
	return size;
}
