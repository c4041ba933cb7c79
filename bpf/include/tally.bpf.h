/* SPDX-License-Identifier: MIT */
/*
 * Histograms that programs count into. A *series* is a key, a tag and some fetched items, with a
 * numeric id. Only the cells in use are stored: in a small array or, on a collision, in a hash map.
 *
 * Programs write to one of two *epochs*. User space switches the epoch, waits for the writers of
 * the old one, and takes its cells. So each event is in exactly one report, with its exact minimum
 * and maximum. It also *retires* idle keys, by deleting them from the table, to make room for new
 * ones. A retired key's id stays valid for the programs that still hold it.
 */
#pragma once

#include "bpf/include/scratch.bpf.h"
#include "bpf/include/tally.h"

#define NO_SERIES 0
#define RACE_TRIES 4

const volatile struct tally_setup tally SEC(".rodata.tally");

/* The difference is the number of keys in the table. Only user space writes the second. */
__u64 series_created SEC(".data.created");
volatile __u64 series_retired SEC(".data.retired");

/* The tool sets the sizes of these two. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct tally_key));
	__uint(value_size, sizeof(__u32));
} series_ids SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, union cell_key);
	__type(value, struct cell_count);
} cells SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32); /* the epoch */
	__type(value, struct cell_array);
} cell_arrays SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct tally_writers);
} writers SEC(".maps");

/* Starts a key at the beginning of @scratch. The caller appends its items. */
static __always_inline void tally_key_begin(struct scratch *scratch, __u32 tag)
{
	volatile __u64 *words = (__u64 *)scratch->data;
	__u32 size = tally.key_size;

	for (__u32 i = 1; i < size / sizeof(*words); i++)
		words[i] = 0;
	words[0] = tag;
	scratch->at = sizeof(struct tally_key);
}

static __always_inline __u32 series_of_tag(__u32 tag)
{
	return TAG_SERIES + tag;
}

static __always_inline __u32 series_find(struct scratch *scratch)
{
	const __u32 *id = bpf_map_lookup_elem(&series_ids, scratch->data);

	return id ? *id : NO_SERIES;
}

static __always_inline bool has_room(__u64 limit)
{
	return series_created - series_retired < limit;
}

static __noinline __u32 series_add(struct scratch *scratch, __u64 limit)
{
	__u32 id;

	if (has_room(limit)) {
		id = (__sync_fetch_and_add(&series_created, 1) & SERIES_ID_MASK) + 1;
		bpf_map_update_elem(&series_ids, scratch->data, &id, BPF_NOEXIST);
	}
	return series_find(scratch);
}

static __always_inline void tally_key_cut(struct scratch *scratch, __u64 offset)
{
	barrier_var(offset);
	/* A read that fails fills its destination with zeroes. */
	if (offset <= tally.key_size)
		bpf_probe_read_kernel(scratch->data + offset, tally.key_size, NULL);
}

/* For a key that series_find() did not know, whose last item is at offset @last. */
__verified_once int series_create(__u32 slot, __u32 last)
{
	struct scratch *scratch = scratch_in(slot);
	__u32 id = NO_SERIES;

	if (scratch && has_room(tally.capacity))
		id = series_add(scratch, tally.capacity);
	if (id || !scratch)
		return id;
	tally_key_cut(scratch, last);
	id = series_find(scratch) ?: series_add(scratch, tally.capacity + TALLY_SPARE_SERIES);
	if (id)
		return id;
	tally_key_cut(scratch, sizeof(struct tally_key));
	return series_find(scratch) ?: series_add(scratch, -1);
}

static __always_inline void raise_to(__u64 *bound, __u64 value)
{
	__u64 seen = *bound;

	/* Each failure means that another CPU moved the bound, so a few rounds settle it. */
#pragma nounroll
	for (int i = 0; i < RACE_TRIES && value > seen; i++)
		seen = __sync_val_compare_and_swap(bound, seen, value);
}

static __always_inline struct cell_count *cell_get(const union cell_key *key)
{
	struct cell_array *all = bpf_map_lookup_elem(&cell_arrays, &(__u32){ key->epoch });
	__u32 place = (key->series * 421 + key->metric * 277 + key->cell) % ARRAY_CELLS;
	struct cell_count *cell;

	if (all) {
		struct keyed_cell *entry = &all->cells[place];
		__u64 holder = READ_ONCE(entry->key.bits) ?:
				       __sync_val_compare_and_swap(&entry->key.bits, 0, key->bits);

		if (!holder || holder == key->bits)
			return &entry->counted;
	}
	cell = bpf_map_lookup_elem(&cells, key);
	if (cell)
		return cell;
	bpf_map_update_elem(&cells, key, &(struct cell_count){}, BPF_NOEXIST);
	return bpf_map_lookup_elem(&cells, key);
}

static __always_inline bool cell_add(const union cell_key *key, __u64 value)
{
	struct cell_count *cell = cell_get(key);

	if (!cell)
		return false;
	raise_to(&cell->min, ~value);
	raise_to(&cell->max, value);
	__sync_fetch_and_add(&cell->excess, value & ((1ULL << cell_shift_of(value)) - 1));
	__sync_fetch_and_add(&cell->count, 1);
	return true;
}

/*
 * Registers a writer in the current epoch, and returns the counter that it raised, or NULL. The
 * atomics' results are used so that the compiler emits their ordered forms.
 */
static __always_inline __s64 *epoch_enter(__u8 *parity)
{
	const struct state *shared = get_state();
	__u32 zero = 0;
	struct tally_writers *here = bpf_map_lookup_elem(&writers, &zero);

#pragma nounroll
	for (int i = 0; shared && here && i < RACE_TRIES; i++) {
		__u32 epoch = READ_ONCE(shared->epoch);
		__s64 *present = &here->count[epoch & 1];

		*parity = epoch & 1;
		if (__sync_fetch_and_add(present, 1) >= 0 && READ_ONCE(shared->epoch) == epoch)
			return present;
		__sync_fetch_and_add(present, -1);
	}
	return NULL;
}

/* Returns whether the value was counted. */
__verified_once int tally_add(__u32 series, __u32 metric, __u64 value)
{
	union cell_key key = { .series = series, .cell = cell_of(value), .metric = metric };
	__s64 *present = series == NO_SERIES ? NULL : epoch_enter(&key.epoch);
	bool added;

	if (!present)
		return false;
	added = cell_add(&key, value);
	return __sync_fetch_and_add(present, -1) > 0 && added;
}
