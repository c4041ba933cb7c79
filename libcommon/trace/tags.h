/* SPDX-License-Identifier: MIT */
/*
 * Numbers names from 0 up, for use as the tags of sites. A tag stays valid after its sites are
 * gone, so that what was counted under it can still be reported.
 */
#pragma once

#include "util/map.h"
#include "util/vec.h"

/* All zeroes is an empty table. Each entry is the caller's struct, and map_key() gives its name. */
struct tags {
	struct map by_name;
	VEC(void *) entries; /* by tag */
};

/*
 * Finds the entry for @name, or adds one of @size bytes. Its first member must be a u32, which is
 * set to the tag; the rest starts as zeroes. Returns NULL if memory runs out, or if there are
 * @limit already; the reason is then "over @limit @what".
 */
void *tags_get(struct tags *tags, const char *name, size_t size, size_t limit, const char *what);

void tags_free(struct tags *tags);
