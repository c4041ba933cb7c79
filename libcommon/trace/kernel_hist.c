// SPDX-License-Identifier: MIT
/* Sizes a tally's BPF maps, and takes the cells out of them. */
#include "trace/kernel_hist.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "report/totals.h"
#include "trace/batch.h"
#include "trace/fetch.h"
#include "trace/producer.h"
#include "util/clock.h"

#define CELLS_MAX (1 << 15) /* in use in one period */
#define KEYED_CELLS_MAX (1 << 17)
#define COLLECT_PERIOD (250 * NS_PER_MS)
#define WRITER_TIMEOUT (500 * NS_PER_MS)

struct tally {
	struct tally_settings settings;
	struct session *session;
	struct bpf_map *ids, *cells, *arrays, *writers; /* NULL until tally_prepare() */
	struct map keys;				/* struct tally_key, by series id */
	u64 collected_at;
	bool is_draining; /* the old epoch still has a writer, so its cells are yet to be taken */
};

u32 tally_key_size(const struct tally *tally)
{
	return sizeof(struct tally_key) + tally->settings.items_size;
}

int tally_prepare(struct tally *tally, struct bpf_object *object)
{
	const struct tally_settings *settings = &tally->settings;
	const struct tally_setup setup = { tally_key_size(tally), settings->series_limit };
	u32 id_limit = settings->series_limit + TALLY_SPARE_SERIES + settings->tag_limit;
	u32 cell_limit = settings->has_many_cells ? KEYED_CELLS_MAX : CELLS_MAX;
	int err;

	tally->ids = bpf_object__find_map_by_name(object, "series_ids");
	tally->cells = bpf_object__find_map_by_name(object, "cells");
	tally->arrays = bpf_object__find_map_by_name(object, "cell_arrays");
	tally->writers = bpf_object__find_map_by_name(object, "writers");
	err = bpf_map__set_max_entries(tally->cells, cell_limit);
	err = err ?: bpf_map__set_key_size(tally->ids, setup.key_size);
	err = err ?: bpf_map__set_max_entries(tally->ids, id_limit);
	return err ?: skeleton_set_constants(object, ".rodata.tally", &setup, sizeof(setup));
}

static u8 old_epoch(const struct tally *tally)
{
	return (tally->session->state->epoch - 1) & 1;
}

static bool has_writers(const struct tally *tally)
{
	struct tally_writers cpus[max(libbpf_num_possible_cpus(), 1)];

	if (bpf_map_lookup_elem(bpf_map__fd(tally->writers), &(u32){ 0 }, cpus))
		return false;
	array_for_each(cpu, cpus) {
		if (cpu->count[old_epoch(tally)])
			return true;
	}
	return false;
}

/* A write takes nanoseconds, unless it is preempted. Returns whether all writers are done. */
static bool wait_for_writers(const struct tally *tally)
{
	for (u64 deadline = clock_now() + WRITER_TIMEOUT; has_writers(tally); usleep(100)) {
		if (clock_now() > deadline)
			return false;
	}
	return true;
}

static int learn_key(const void *key, const void *id, void *context)
{
	struct tally *tally = context;
	void *copy = map_ensure(&tally->keys, id, sizeof(u32), tally_key_size(tally));

	if (!copy)
		return fail_memory();
	memcpy(copy, key, tally_key_size(tally));
	return 0;
}

static const struct tally_key *find_key(struct tally *tally, u32 series)
{
	if (!map_find(&tally->keys, &series, sizeof(series)))
		batch_walk(tally->ids, learn_key, tally);
	return map_find(&tally->keys, &series, sizeof(series));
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
	for (size_t i = items_read(key->items, has_items ? tally->settings.items_size : 0, items,
				   TALLY_KEY_ITEMS);
	     i < TALLY_KEY_ITEMS; i++)
		items[i] = value_text(SERIES_OTHER);
	counted.min = ~counted.min;
	return tally->settings.take(tally->settings.context, key->tag, items, cell->metric,
				    &counted);
}

static int take_if_old(const void *key, const void *counted, void *tally)
{
	const union cell_key *cell = key;

	if (cell->epoch != old_epoch(tally))
		return 0;
	return take_cell(tally, cell, *(const struct cell_count *)counted) ?: BATCH_REMOVE;
}

static int take_array(struct tally *tally)
{
	static const struct cell_array empty;
	struct cell_array taken;
	int fd = bpf_map__fd(tally->arrays), err = 0;
	u32 epoch = old_epoch(tally);

	if (bpf_map_lookup_elem(fd, &epoch, &taken) ||
	    bpf_map_update_elem(fd, &epoch, &empty, BPF_ANY))
		return fail(errno, "cannot read the kernel's histograms: %m; see --check");
	array_for_each(entry, taken.cells)
		err = err ?: take_cell(tally, &entry->key, entry->counted);
	return err;
}

/* Takes the old epoch's cells. While the run goes on, a stuck writer defers that. */
static int drain(struct tally *tally)
{
	long result;

	tally->is_draining = !wait_for_writers(tally) && tally->session->state->live;
	if (tally->is_draining)
		return 0;
	result = batch_walk(tally->cells, take_if_old, tally);
	return result < 0 ? (int)result : take_array(tally);
}

static int collect(void *context, const struct period *period __maybe_unused)
{
	struct tally *tally = context;
	int err;

	if (!tally->cells)
		return 0;
	tally->collected_at = clock_now();
	err = tally->is_draining ? drain(tally) : 0;
	if (err || tally->is_draining)
		return err;
	__atomic_add_fetch(&tally->session->state->epoch, 1, __ATOMIC_SEQ_CST);
	return drain(tally);
}

/* Collects often enough to keep the kernel's table from filling. */
static int tick(void *context, u64 horizon __maybe_unused)
{
	struct tally *tally = context;

	return clock_now() - tally->collected_at < COLLECT_PERIOD ? 0 : collect(tally, NULL);
}

static void free_tally(void *context)
{
	struct tally *tally = context;

	map_free(&tally->keys);
}

struct tally *tally_new(struct session *session, const struct tally_settings *settings)
{
	static const struct consumer_type type = { .tick = tick,
						   .report = collect,
						   .free = free_tally };
	struct tally *tally = consumer_new(session, &type, sizeof(*tally));

	if (tally)
		*tally = (struct tally){ *settings, session };
	return tally;
}
