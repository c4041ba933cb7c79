/* SPDX-License-Identifier: MIT */
/*
 * A cache of the running thread's memory that lasts for one sample. A walker reads a dozen words
 * for each frame, most of them next to each other, and a helper call for each would be most of the
 * cost of a sample. There is one cache for each CPU, so the program must not be preempted.
 */
#pragma once

#include "bpf/stack/memory.bpf.h"

#define CACHES_WORDS
#define CACHED_BLOCK_BITS 6
#define CACHED_BLOCKS (1 << CACHED_BLOCK_BITS)
#define CACHED_BLOCK_SIZE 256 /* it divides a page, so a block is readable if any of it is */

struct word_cache {
	__u64 tags[CACHED_BLOCKS]; /* the address of each block plus one, or 0 */
	char blocks[CACHED_BLOCKS][CACHED_BLOCK_SIZE];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct word_cache);
} word_caches SEC(".maps");

static __always_inline struct word_cache *get_word_cache(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&word_caches, &zero);
}

static __always_inline void forget_cached_words(void)
{
	struct word_cache *cache = get_word_cache();

	if (cache)
		__builtin_memset(cache->tags, 0, sizeof(cache->tags));
}

/* 0 if it cannot be read. */
__verified_once long cached_word(__u64 from)
{
	__u64 offset = from % CACHED_BLOCK_SIZE, start = from - offset, word;
	__u64 slot = start / CACHED_BLOCK_SIZE * GOLDEN >> (64 - CACHED_BLOCK_BITS);
	struct word_cache *cache = get_word_cache();

	if (!cache || !is_at_most(&slot, CACHED_BLOCKS - 1) ||
	    !is_at_most(&offset, CACHED_BLOCK_SIZE - sizeof(word)))
		return read_user(NULL, &word, sizeof(word), from) ? (long)word : 0;
	if (cache->tags[slot] != start + 1) {
		read_user(NULL, cache->blocks[slot], CACHED_BLOCK_SIZE, start);
		cache->tags[slot] = start + 1;
	}
	return *(long *)(cache->blocks[slot] + offset);
}
