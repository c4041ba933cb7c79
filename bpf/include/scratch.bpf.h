/* SPDX-License-Identifier: MIT */
/*
 * Working memory. A uprobe program can be preempted or sleep, so a per-CPU buffer would be
 * overwritten under it. A thread borrows a slot from a pool instead, nearly always the same one.
 * The tool sizes a slot so that an item of env.text_max may start anywhere up to env.scratch_room.
 */
#pragma once

#include "bpf/include/common.bpf.h"

#define SCRATCH_TRIES 256

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct scratch));
} scratches SEC(".maps");

static __always_inline struct scratch *scratch_in(__u32 slot)
{
	return bpf_map_lookup_elem(&scratches, &slot);
}

static __always_inline struct scratch *scratch_try(__u32 attempt)
{
	__u32 slot = (host_tid() + attempt * 37) & (env.scratch_slots - 1);
	struct scratch *scratch = scratch_in(slot);

	if (!scratch || __sync_lock_test_and_set(&scratch->busy, 1))
		return NULL;
	scratch->slot = slot;
	return scratch;
}

static long scratch_try_next(__u32 attempt, __u32 *claimed)
{
	const struct scratch *scratch = scratch_try(attempt + 1);

	if (!scratch)
		return 0;
	*claimed = scratch->slot;
	return 1;
}

__verified_once int scratch_claim(void)
{
	const struct scratch *usual = scratch_try(0);
	__u32 slot = -1;

	if (usual)
		return usual->slot;
	bpf_loop(SCRATCH_TRIES, scratch_try_next, &slot, 0);
	if (slot == -1U)
		count(COUNTER_LOST);
	return slot;
}

/* NULL, counted as a lost event, if every slot that it tried was in use. */
static __always_inline struct scratch *scratch_get(void)
{
	return scratch_in(scratch_claim());
}

static __always_inline void scratch_put(struct scratch *scratch)
{
	__sync_lock_test_and_set(&scratch->busy, 0);
}

/* NULL for an offset past env.scratch_room. */
static __always_inline void *scratch_at(struct scratch *scratch, __u64 offset)
{
	return is_at_most(&offset, env.scratch_room) ? scratch->data + offset : NULL;
}
