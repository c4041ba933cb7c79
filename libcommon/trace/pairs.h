/* SPDX-License-Identifier: MIT */
/*
 * A bounded table of things that have begun and wait for their end: requests, pauses, connections.
 * It keeps the run's counts of those that are evicted, lost or never paired.
 */
#pragma once

#include "util/map.h"

struct pairs {
	size_t entry_size;
	size_t limit; /* past this many entries, the least recently used one is evicted */

	/* Frees what an entry points to, and returns how many open things it held. NULL means 1. */
	u64 (*release)(void *context, void *entry);
	void *context;

	struct map map; /* least recently used first; may be iterated */
};

/*
 * @dropped is the count of dropped records as of this event, such as a hit's lost_before; or always
 * 0. If it has changed since the entry was added, the entry's real end may be among those records.
 * The entry is then discarded as unpaired.
 */
void *pairs_find(struct pairs *pairs, const void *key, size_t key_size, u64 dropped);

/* Adds a zeroed entry of process @pid, under a key that is not there. NULL is counted as lost. */
void *pairs_add(struct pairs *pairs, const void *key, size_t key_size, pid_t pid, u64 dropped);

/* Removes an entry, and adds what was open in it to @counter, which may be NULL. */
void pairs_remove(struct pairs *pairs, void *entry, u64 *counter);

/* Removes the entries of @pid, or with 0 all, as unpaired. An empty table holds no memory. */
void pairs_forget(struct pairs *pairs, pid_t pid);
