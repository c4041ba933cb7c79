// SPDX-License-Identifier: MIT
/* The table of names by tag. */
#include "trace/tags.h"

void *tags_get(struct tags *tags, const char *name, size_t size, size_t limit, const char *what)
{
	u32 *entry = map_find(&tags->by_name, name, strlen(name));

	if (entry)
		return entry;
	if (tags->entries.len == limit) {
		log_keep_reason("over %zu %s", limit, what);
		return NULL;
	}
	entry = map_add(&tags->by_name, name, strlen(name), size);
	if (!entry || vec_push(&tags->entries, entry)) {
		(void)fail_memory();
		return NULL;
	}
	*entry = tags->entries.len - 1;
	return entry;
}

void tags_free(struct tags *tags)
{
	map_free(&tags->by_name);
	vec_free(&tags->entries);
}
