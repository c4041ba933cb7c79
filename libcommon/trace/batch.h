/* SPDX-License-Identifier: MIT */
/* Walking a BPF hash a batch at a time, while programs go on changing it. */
#pragma once

#include <bpf/libbpf.h>

#define BATCH_REMOVE 1

/*
 * @visit returns 0, BATCH_REMOVE, or a failure that ends the walk. Returns that failure, or else
 * how many entries were removed.
 */
long batch_walk(const struct bpf_map *map,
		int (*visit)(const void *key, const void *value, void *data), void *data);
