// SPDX-License-Identifier: MIT
/* Reads a BPF map in batches. */
#include "trace/batch.h"

#include <bpf/bpf.h>
#include <stdlib.h>

#include "util/log.h"

#define BATCH_BYTES (64 << 10)
#define BATCH_MIN 32 /* the kernel hands over whole buckets only */

long batch_walk(const struct bpf_map *map,
		int (*visit)(const void *key, const void *value, void *data), void *data)
{
	size_t key_size = bpf_map__key_size(map), value_size = bpf_map__value_size(map);
	size_t room = max(BATCH_BYTES / (key_size + value_size), BATCH_MIN);
	char *keys = malloc(room * key_size), *values = malloc(room * value_size);
	int fd = bpf_map__fd(map), result = keys && values ? 0 : fail_memory(), status = 0;
	long removed = 0;
	u32 position;

	for (void *from = NULL; result >= 0 && !status; from = &position) {
		u32 count = room;

		status = bpf_map_lookup_batch(fd, from, &position, keys, values, &count, NULL);
		if (status && status != -ENOENT)
			result = fail(-status,
				      "cannot read the kernel's table of %s: %s; see --check",
				      bpf_map__name(map), strerror(-status));
		for (u32 i = 0; result >= 0 && i < count; i++) {
			result = visit(keys + i * key_size, values + i * value_size, data);
			removed += result == BATCH_REMOVE &&
				   !bpf_map_delete_elem(fd, keys + i * key_size);
		}
	}
	free(keys);
	free(values);
	return result < 0 ? result : removed;
}
