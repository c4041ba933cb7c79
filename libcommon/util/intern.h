/* SPDX-License-Identifier: MIT */
/*
 * Immutable byte strings that are stored once, compared by address, and freed with their last use.
 */
#pragma once

#include "util/map.h"

/* Returns a reference to @table's copy of @data, aligned to 8. NULL when memory runs out. */
const void *intern(struct map *table, const void *data, size_t size);

/* These accept NULL. intern_hold() takes another reference, and returns @copy. */
const void *intern_hold(const void *copy);
void intern_release(const void *copy);
size_t intern_size(const void *copy);
