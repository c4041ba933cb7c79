// SPDX-License-Identifier: MIT
/* Each entry of the table is followed by a stamp, which says whose it is and since when. */
#include "trace/pairs.h"

#include "report/totals.h"

struct stamp {
	u64 dropped;
	pid_t pid;
} __attribute__((packed));

static struct stamp *stamp_of(const struct pairs *pairs, void *entry)
{
	return (struct stamp *)((char *)entry + pairs->entry_size);
}

void *pairs_find(struct pairs *pairs, const void *key, size_t key_size, u64 dropped)
{
	void *entry = map_find(&pairs->map, key, key_size);

	if (entry && stamp_of(pairs, entry)->dropped != dropped) {
		pairs_remove(pairs, entry, &totals.unpaired);
		return NULL;
	}
	if (entry)
		map_touch(&pairs->map, entry);
	return entry;
}

void *pairs_add(struct pairs *pairs, const void *key, size_t key_size, pid_t pid, u64 dropped)
{
	void *entry;

	if (pairs->map.len == pairs->limit)
		pairs_remove(pairs, map_oldest(&pairs->map), &totals.evicted);
	entry = map_add(&pairs->map, key, key_size, pairs->entry_size + sizeof(struct stamp));
	if (entry)
		*stamp_of(pairs, entry) = (struct stamp){ dropped, pid };
	else
		totals.lost++;
	return entry;
}

void pairs_remove(struct pairs *pairs, void *entry, u64 *counter)
{
	u64 open = pairs->release ? pairs->release(pairs->context, entry) : 1;

	if (counter)
		*counter += open;
	map_remove(&pairs->map, entry);
}

void pairs_forget(struct pairs *pairs, pid_t pid)
{
	map_for_each(void, entry, &pairs->map) {
		if (!pid || stamp_of(pairs, entry)->pid == pid)
			pairs_remove(pairs, entry, &totals.unpaired);
	}
	if (!pairs->map.len)
		map_free(&pairs->map);
}
