// SPDX-License-Identifier: MIT
#include "trace/kernel_hist.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "report/totals.h"
#include "trace/batch.h"
#include "trace/fetch.h"
#include "trace/session.h"
#include "trace/source.h"
#include "util/clock.h"

#define CELLS_MAX (1 << 15) /* in use in one period */
#define KEYED_CELLS_MAX (1 << 17)
#define COLLECT_PERIOD (250 * NS_PER_MS)
#define WRITER_PATIENCE (500 * NS_PER_MS)

u32 tally_key_size(const struct tally *tally)
{
	return sizeof(struct tally_key) + tally->items_size;
}

int tally_prepare(struct tally *tally, struct bpf_object *object)
{
	struct bpf_map *ids = bpf_object__find_map_by_name(object, "series_ids");
	const struct tally_setup setup = { tally_key_size(tally), tally->series_limit };

	tally->object = object;
	return bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "cells"), tally->has_many_cells ? KEYED_CELLS_MAX : CELLS_MAX) ?:
		       bpf_map__set_key_size(ids, setup.key_size) ?:
		       bpf_map__set_max_entries(ids, tally->series_limit + TALLY_SPARE_SERIES + tally->tag_limit) ?:
		       skeleton_set_constants(object, ".rodata.tally", &setup, sizeof(setup));
}

static int map_fd(const struct tally *tally, const char *name)
{
	return bpf_object__find_map_fd_by_name(tally->object, name);
}

static bool has_writers(const struct tally *tally, u8 epoch, struct tally_writers *cpus, int count)
{
	if (bpf_map_lookup_elem(map_fd(tally, "writers"), &(u32){ 0 }, cpus))
		return false;
	for (int i = 0; i < count; i++) {
		if (cpus[i].count[epoch])
			return true;
	}
	return false;
}

/* A writer is there for nanoseconds, unless it was preempted. Returns whether all have left. */
static bool wait_for_writers(const struct tally *tally, u8 epoch)
{
	int count = libbpf_num_possible_cpus();
	struct tally_writers *cpus = count > 0 ? calloc(count, sizeof(*cpus)) : NULL;
	u64 deadline = clock_now() + WRITER_PATIENCE;
	bool busy = true;

	while (cpus && (busy = has_writers(tally, epoch, cpus, count)) && clock_now() < deadline)
		usleep(100);
	free(cpus);
	return !busy;
}

static int learn_keys(struct tally *tally)
{
	int fd = map_fd(tally, "series_ids"), err = 0;
	size_t size = tally_key_size(tally);
	char *key = malloc(size);
	u32 id;

	if (!key)
		return fail_memory();
	for (void *last = NULL; !err && !bpf_map_get_next_key(fd, last, key); last = key) {
		void *copy;

		if (bpf_map_lookup_elem(fd, key, &id))
			continue;
		copy = map_ensure(&tally->keys, &id, sizeof(id), size);
		if (copy)
			memcpy(copy, key, size);
		else
			err = fail_memory();
	}
	free(key);
	return err;
}

static const struct tally_key *find_key(struct tally *tally, u32 series)
{
	const struct tally_key *key = map_find(&tally->keys, &series, sizeof(series));

	return key || learn_keys(tally) ? key : map_find(&tally->keys, &series, sizeof(series));
}

static int take_cell(struct tally *tally, const union cell_key *cell, struct cell_count counted)
{
	bool has_items = cell->series < TAG_SERIES;
	const struct tally_key bare = { cell->series - TAG_SERIES };
	const struct tally_key *key =
		has_items && counted.count ? find_key(tally, cell->series) : &bare;
	struct value items[TALLY_KEY_ITEMS];

	if (!key || !counted.count) {
		totals.lost += counted.count;
		return 0;
	}
	for (size_t i = items_read(key->items, has_items ? tally->items_size : 0, items,
				   TALLY_KEY_ITEMS);
	     i < TALLY_KEY_ITEMS; i++)
		items[i] = value_text(SERIES_OTHER);
	counted.min = ~counted.min;
	return tally->take(key->tag, items, cell->metric, &counted);
}

static u8 old_epoch(void)
{
	return (session_state()->epoch - 1) & 1;
}

static int take_if_old(const void *key, const void *counted, void *tally)
{
	const union cell_key *cell = key;

	if (cell->epoch != old_epoch())
		return 0;
	return take_cell(tally, cell, *(const struct cell_count *)counted) ?: BATCH_REMOVE;
}

static int take_near_cells(struct tally *tally)
{
	static struct near_cells taken, empty;
	int fd = map_fd(tally, "near_cells"), err = 0;
	u32 epoch = old_epoch();

	if (bpf_map_lookup_elem(fd, &epoch, &taken) ||
	    bpf_map_update_elem(fd, &epoch, &empty, BPF_ANY))
		return fail(errno, "cannot read the kernel's histograms: %m; see --check");
	array_for_each(near, taken.cells)
		err = err ?: take_cell(tally, &near->key, near->counted);
	return err;
}

/* Takes the epoch before the current one, if no writer is stuck in it and the run goes on. */
static int drain(struct tally *tally)
{
	long result;

	tally->is_draining = !wait_for_writers(tally, old_epoch()) && session_state()->live;
	if (tally->is_draining)
		return 0;
	result = batch_walk(bpf_object__find_map_by_name(tally->object, "cells"), take_if_old,
			    tally);
	return result < 0 ? (int)result : take_near_cells(tally);
}

int tally_collect(struct tally *tally)
{
	int err;

	if (!tally->object)
		return 0;
	tally->collected_at = clock_now();
	err = tally->is_draining ? drain(tally) : 0;
	if (err || tally->is_draining)
		return err;
	__atomic_add_fetch(&session_state()->epoch, 1, __ATOMIC_SEQ_CST);
	return drain(tally);
}

int tally_tick(struct tally *tally)
{
	return clock_now() - tally->collected_at < COLLECT_PERIOD ? 0 : tally_collect(tally);
}

void tally_free(struct tally *tally)
{
	map_free(&tally->keys);
	tally->object = NULL;
}
