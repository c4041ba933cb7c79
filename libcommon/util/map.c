// SPDX-License-Identifier: MIT
/* A chained hash table whose entries are also in a doubly linked list, by age. */
#include "util/map.h"

#include <stdalign.h>
#include <stdlib.h>
#include <sys/random.h>

struct map_entry {
	struct map_entry *chain;
	struct map_entry *older;
	struct map_entry *newer;
	u32 hash;
	u32 key_size;
	size_t value_size;
	alignas(8) char value[]; /* and the key after it */
};

static u64 mix(u64 a, u64 b)
{
	__uint128_t product = (__uint128_t)a * b;

	return (u64)product ^ (u64)(product >> 64);
}

/* Seeded, because traced processes and their clients choose many of the keys. */
static u32 hash_bytes(const char *key, size_t size)
{
	static u64 seed;
	u64 hash, word;

	if (!seed && getrandom(&seed, sizeof(seed), GRND_NONBLOCK) < 0)
		seed = (u64)&seed;
	hash = seed ^ size;
	for (; size >= sizeof(word); key += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, key, sizeof(word));
		hash = mix(hash ^ word, 0x9e3779b97f4a7c15);
	}
	for (word = 0; size; size--)
		word = word << 8 | (u8)*key++;
	return mix(hash ^ word, 0x9e3779b97f4a7c15);
}

static struct map_entry *entry_of(const void *value)
{
	return (struct map_entry *)((char *)value - offsetof(struct map_entry, value));
}

static struct map_entry **bucket_of(const struct map *map, u32 hash)
{
	return &map->buckets[hash & (map->bucket_count - 1)];
}

static void chain(struct map *map, struct map_entry *entry)
{
	struct map_entry **bucket = bucket_of(map, entry->hash);

	entry->chain = *bucket;
	*bucket = entry;
}

static void list_append(struct map *map, struct map_entry *entry)
{
	entry->older = map->newest;
	entry->newer = NULL;
	*(map->newest ? &map->newest->newer : &map->oldest) = entry;
	map->newest = entry;
}

static void list_remove(struct map *map, struct map_entry *entry)
{
	*(entry->older ? &entry->older->newer : &map->oldest) = entry->newer;
	*(entry->newer ? &entry->newer->older : &map->newest) = entry->older;
}

static bool grow(struct map *map)
{
	size_t count = map->bucket_count ? map->bucket_count * 2 : 8;
	struct map_entry **buckets = calloc(count, sizeof(void *));

	if (!buckets)
		return false;
	free(map->buckets);
	map->buckets = buckets;
	map->bucket_count = count;
	for (struct map_entry *entry = map->oldest; entry; entry = entry->newer)
		chain(map, entry);
	return true;
}

void *map_find(const struct map *map, const void *key, size_t key_size)
{
	u32 hash;

	if (!map->len)
		return NULL;
	hash = hash_bytes(key, key_size);
	for (struct map_entry *entry = *bucket_of(map, hash); entry; entry = entry->chain) {
		if (entry->hash == hash && entry->key_size == key_size &&
		    memcmp(entry->value + entry->value_size, key, key_size) == 0)
			return entry->value;
	}
	return NULL;
}

void *map_add(struct map *map, const void *key, size_t key_size, size_t value_size)
{
	struct map_entry *entry;

	if (map->len == map->bucket_count && !grow(map))
		return NULL;
	value_size = (value_size + 7) & ~(size_t)7;
	entry = calloc(1, sizeof(*entry) + value_size + key_size + 1);
	if (!entry)
		return NULL;
	entry->hash = hash_bytes(key, key_size);
	entry->key_size = key_size;
	entry->value_size = value_size;
	memcpy(entry->value + value_size, key, key_size);
	chain(map, entry);
	list_append(map, entry);
	map->len++;
	return entry->value;
}

void *map_ensure(struct map *map, const void *key, size_t key_size, size_t value_size)
{
	return map_find(map, key, key_size) ?: map_add(map, key, key_size, value_size);
}

void map_remove(struct map *map, void *value)
{
	struct map_entry *entry = entry_of(value);
	struct map_entry **link = bucket_of(map, entry->hash);

	while (*link != entry)
		link = &(*link)->chain;
	*link = entry->chain;
	list_remove(map, entry);
	map->len--;
	free(entry);
}

void map_touch(struct map *map, void *value)
{
	list_remove(map, entry_of(value));
	list_append(map, entry_of(value));
}

const void *map_key(const void *value, size_t *key_size)
{
	const struct map_entry *entry = entry_of(value);

	if (key_size)
		*key_size = entry->key_size;
	return entry->value + entry->value_size;
}

u32 map_hash(const void *value)
{
	return entry_of(value)->hash;
}

void *map_oldest(const struct map *map)
{
	return map->oldest ? map->oldest->value : NULL;
}

void *map_newer(const void *value)
{
	struct map_entry *newer = entry_of(value)->newer;

	return newer ? newer->value : NULL;
}

void map_free(struct map *map)
{
	map_for_each(void, value, map)
		free(entry_of(value));
	free(map->buckets);
	*map = (struct map){};
}
