/* SPDX-License-Identifier: MIT */
/*
 * A hash table from bytes to values that it allocates and owns; all zeroes is an empty one.
 * Values never move. They are also kept in a list, oldest first, which gives iteration a stable
 * order and, with map_touch(), least-recently-used eviction.
 */
#pragma once

#include "util/base.h"

struct map_entry;

struct map {
	struct map_entry **buckets;
	struct map_entry *oldest;
	struct map_entry *newest;
	size_t bucket_count;
	size_t len;
};

void *map_find(const struct map *map, const void *key, size_t key_size);

/* Adds a zeroed value under a key that is not there yet. NULL when memory runs out. */
void *map_add(struct map *map, const void *key, size_t key_size, size_t value_size);

/* map_find(), or else map_add(). */
void *map_ensure(struct map *map, const void *key, size_t key_size, size_t value_size);

/* Frees @value. */
void map_remove(struct map *map, void *value);

/* Makes @value the newest. */
void map_touch(struct map *map, void *value);

/* The key of @value, with a NUL after it. @key_size may be NULL. */
const void *map_key(const void *value, size_t *key_size);

/* The hash of the key of @value. Equal keys have the same one throughout a run. */
u32 map_hash(const void *value);

void *map_oldest(const struct map *map);
void *map_newer(const void *value);
void map_free(struct map *map);

/* The body may remove @value, and no other. */
#define map_for_each(type, value, map)                                        \
	for (__typeof__(type) *value = map_oldest(map), *next_##value = NULL; \
	     value && (next_##value = map_newer(value), true); value = next_##value)
