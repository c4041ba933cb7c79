/* SPDX-License-Identifier: MIT */
/*
 * Keeps each TLS call from its entry to its return. An array is several times cheaper than the hash
 * map, which takes only those calls whose slot is in use.
 */
#pragma once

#include "bpf/net/tls_session.bpf.h"

#define CALL_SLOT_BITS 8

struct call_slot {
	__u64 is_used;
	struct key key; /* all zeroes unless the slot holds a call */
	struct call call;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << CALL_SLOT_BITS);
	__type(key, __u32);
	__type(value, struct call_slot);
} call_slots SEC(".maps");

TABLE(calls, struct call);

static __always_inline struct call_slot *slot_of(const struct key *key)
{
	__u32 index = key->what * GOLDEN >> (64 - CALL_SLOT_BITS);

	return bpf_map_lookup_elem(&call_slots, &index);
}

/* Only a key's own thread or goroutine writes it, so a match cannot change under that. */
static __always_inline bool slot_holds(const struct call_slot *slot, const struct key *key)
{
	return slot->key.pid == key->pid && slot->key.what == key->what &&
	       slot->key.depth == key->depth;
}

static __always_inline void call_put(const struct key *key, const struct call *call)
{
	struct call_slot *slot = slot_of(key);

	if (slot && (slot_holds(slot, key) || !__sync_lock_test_and_set(&slot->is_used, 1))) {
		slot->key = *key;
		slot->call = *call;
	} else {
		bpf_map_update_elem(&calls, key, call, BPF_ANY);
	}
}

static __always_inline bool call_take(const struct key *key, struct call *call)
{
	struct call_slot *slot = slot_of(key);
	const struct call *found;

	if (slot && slot_holds(slot, key)) {
		*call = slot->call;
		slot->key = (struct key){};
		__sync_lock_test_and_set(&slot->is_used, 0);
		return true;
	}
	found = bpf_map_lookup_elem(&calls, key);
	if (!found)
		return false;
	*call = *found;
	bpf_map_delete_elem(&calls, key);
	return true;
}
