// SPDX-License-Identifier: MIT
/* Sizes a tally's BPF maps, takes the cells out of them, and retires the keys that are idle. */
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
#define BUSY_COLLECT_PERIOD (50 * NS_PER_MS) /* while the tables fill quickly */
#define KEYS_BYTES (8 << 20)		     /* the room for keys beyond twice a report's */
#define ID_AGE_MAX (SERIES_ID_MASK / 2)	     /* ids wrap, so an older key is given a new one */
#define ROUND_PERIOD NS_PER_SEC
#define ROUND_BURST 4
#define WRITER_TIMEOUT (500 * NS_PER_MS)

/* Our copy of a key. A *round* is one pass of retiring. */
struct known_key {
	u64 count; /* of the values in collection number @counted_in */
	u64 counted_in;
	u64 used_in; /* the last round before which its id was seen */
	bool is_retired;
	u32 size; /* of @bytes, which lack the zeroes at the end */
	char bytes[];
};

struct tally {
	struct tally_settings settings;
	struct session *session;
	struct bpf_map *ids, *cells, *arrays, *writers; /* NULL until tally_prepare() */
	struct bpf_map *created, *retired, *holder, *cache;
	struct map keys;	      /* struct known_key, by series id */
	VEC(struct keyed_cell) taken; /* out of the kernel, and not yet passed on */
	u32 capacity;
	u64 collections, rounds, collected_at;
	u64 rounds_paid_at; /* when the rate limit will have caught up with the rounds so far */
	u64 keys_created, keys_retired; /* the kernel's two counters, as of the last collection */
	u64 last_count;			/* of the values with keys in the last collection */
	bool had_many_cells;
	bool is_draining; /* the old epoch still has a writer, so its cells are yet to be taken */
};

u32 tally_key_size(const struct tally *tally)
{
	return sizeof(struct tally_key) + tally->settings.items_size;
}

int tally_prepare(struct tally *tally, struct bpf_object *object)
{
	const struct tally_settings *settings = &tally->settings;
	u32 cell_limit = settings->has_many_cells ? KEYED_CELLS_MAX : CELLS_MAX;
	u32 capacity = max(2 * settings->series_limit,
			   min(cell_limit / 8, KEYS_BYTES / tally_key_size(tally)));
	const struct tally_setup setup = { tally_key_size(tally), capacity };
	u32 id_limit = capacity + TALLY_SPARE_SERIES + settings->tag_limit;
	int err;

	tally->capacity = capacity;
	tally->created = bpf_object__find_map_by_name(object, ".data.created");
	tally->retired = bpf_object__find_map_by_name(object, ".data.retired");
	if (settings->holder)
		tally->holder = bpf_object__find_map_by_name(object, settings->holder);
	if (settings->cache)
		tally->cache = bpf_object__find_map_by_name(object, settings->cache);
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

static struct known_key *find_key(const struct tally *tally, u32 series)
{
	return map_find(&tally->keys, &series, sizeof(series));
}

static int learn_key(const void *key, const void *id, void *context)
{
	struct tally *tally = context;
	u32 size = tally_key_size(tally);
	struct known_key *known;

	if (find_key(tally, *(const u32 *)id))
		return 0;
	while (size && !((const u64 *)key)[size / sizeof(u64) - 1])
		size -= sizeof(u64);
	known = map_add(&tally->keys, id, sizeof(u32), sizeof(*known) + size);
	if (!known)
		return fail_memory();
	known->size = size;
	memcpy(known->bytes, key, size);
	return 0;
}

/* Writes the key of @series to @key, and counts @count values on it. Returns false if unknown. */
static bool use_key(struct tally *tally, u32 series, u64 count, struct tally_key *key)
{
	struct known_key *known;

	memset(key, 0, tally_key_size(tally));
	key->tag = series >= TAG_SERIES ? series - TAG_SERIES : 0;
	if (series >= TAG_SERIES)
		return true;
	if (!find_key(tally, series))
		batch_walk(tally->ids, learn_key, tally);
	known = find_key(tally, series);
	if (!known)
		return false;
	memcpy(key, known->bytes, known->size);
	known->count = count;
	known->counted_in = tally->collections;
	known->used_in = tally->rounds;
	tally->last_count += count;
	return true;
}

/* Passes on the cells from @first to before @end, which are those of one series. */
static int pass_series(struct tally *tally, struct keyed_cell *first, const struct keyed_cell *end)
{
	u64 room[tally_key_size(tally) / sizeof(u64)], count = 0;
	struct tally_key *key = (struct tally_key *)room;
	u32 series = first->key.series;
	struct value items[TALLY_KEY_ITEMS];
	int err = 0;

	for (const struct keyed_cell *cell = first; cell < end; cell++)
		count += cell->counted.count;
	if (!use_key(tally, series, count, key)) {
		totals.lost += count;
		return 0;
	}
	for (size_t i = items_read(key->items, series < TAG_SERIES ? tally->settings.items_size : 0,
				   items, TALLY_KEY_ITEMS);
	     i < TALLY_KEY_ITEMS; i++)
		items[i] = value_text(SERIES_OTHER);
	for (struct keyed_cell *cell = first; !err && cell < end; cell++) {
		cell->counted.min = ~cell->counted.min;
		err = tally->settings.take(tally->settings.context, key->tag, items,
					   cell->key.metric, &cell->counted);
	}
	return err;
}

static int compare_cells(const void *a, const void *b)
{
	const union cell_key *first = a, *second = b;

	return compare_numbers(first->series, second->series) ?: first->metric - second->metric;
}

/* Sorted, so that the next stage knows how busy a key is before it must make room for another. */
static int pass_cells(struct tally *tally)
{
	struct keyed_cell *cells = tally->taken.items;
	int err = 0;

	tally->collections++;
	tally->last_count = 0;
	tally->had_many_cells = tally->taken.len > bpf_map__max_entries(tally->cells) / 8;
	vec_sort(&tally->taken, compare_cells);
	for (size_t at = 0, end = 0; !err && at < tally->taken.len; at = end) {
		while (end < tally->taken.len && cells[end].key.series == cells[at].key.series)
			end++;
		err = pass_series(tally, cells + at, cells + end);
	}
	vec_free(&tally->taken);
	return err;
}

static int take_cell(struct tally *tally, const union cell_key *key,
		     const struct cell_count *counted)
{
	return counted->count ? vec_push(&tally->taken, (struct keyed_cell){ *key, *counted }) : 0;
}

static int take_if_old(const void *key, const void *counted, void *tally)
{
	const union cell_key *cell = key;

	if (cell->epoch != old_epoch(tally))
		return 0;
	return take_cell(tally, cell, counted) ?: BATCH_REMOVE;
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
		err = err ?: take_cell(tally, &entry->key, &entry->counted);
	return err;
}

static u64 read_keys_created(const struct tally *tally)
{
	u64 created = tally->keys_created;

	bpf_map_lookup_elem(bpf_map__fd(tally->created), &(u32){ 0 }, &created);
	return created;
}

/* How many ids were given out after @series. Just under the mask for one that is newer still. */
static u32 id_age(const struct tally *tally, u32 series)
{
	return (tally->keys_created - series) & SERIES_ID_MASK;
}

struct round {
	struct tally *tally;
	u64 idle_count; /* a key with no more values in the last collection is retired */
	u64 kept;
};

static int retire_if_idle(const void *key, const void *id, void *context)
{
	struct round *round = context;
	struct tally *tally = round->tally;
	u32 series = *(const u32 *)id, age = id_age(tally, series);
	int err = learn_key(key, id, tally);
	struct known_key *known = find_key(tally, series);

	if (err || age > SERIES_ID_MASK - ID_AGE_MAX / 2)
		return err;
	if (known->counted_in == tally->collections && known->count > round->idle_count &&
	    age < ID_AGE_MAX) {
		round->kept++;
		return 0;
	}
	known->is_retired = true;
	known->used_in = tally->rounds;
	return BATCH_REMOVE;
}

static int note_held_id(const void *key __maybe_unused, const void *value, void *context)
{
	const struct tally *tally = context;
	const u32 *series = (const u32 *)((const char *)value + tally->settings.holder_offset);
	struct known_key *known = find_key(tally, *series);

	if (known && id_age(tally, *series) < ID_AGE_MAX + ID_AGE_MAX / 2)
		known->used_in = tally->rounds;
	return 0;
}

static int clear_cache_entry(const void *index, const void *value, void *cache)
{
	char zeroes[bpf_map__value_size(cache)];

	memset(zeroes, 0, sizeof(zeroes));
	if (*(const u32 *)value)
		bpf_map_update_elem(bpf_map__fd(cache), index, zeroes, BPF_ANY);
	return 0;
}

/* Our copy of a retired key goes once no program has held its id for two rounds. */
static int forget_retired_keys(struct tally *tally)
{
	long result = tally->cache ? batch_walk(tally->cache, clear_cache_entry, tally->cache) : 0;

	if (!result && tally->holder)
		result = batch_walk(tally->holder, note_held_id, tally);
	map_for_each(struct known_key, known, &tally->keys) {
		if (!result && known->is_retired && known->used_in + 2 <= tally->rounds)
			map_remove(&tally->keys, known);
	}
	return (int)result;
}

/*
 * Adding a key costs the traced process more than counting under "(other)" does, so while keys are
 * in use, room is made only once a second after a short burst.
 */
static bool may_start_round(struct tally *tally)
{
	u64 now = clock_now();

	if (!tally->last_count)
		return true;
	if (tally->rounds_paid_at > now + (ROUND_BURST - 1) * ROUND_PERIOD)
		return false;
	tally->rounds_paid_at = max(tally->rounds_paid_at, now) + ROUND_PERIOD;
	return true;
}

/*
 * Once the table is half full, removes the idle keys; when three quarters full, all but those that
 * are busier than the average. That loses nothing: a key that is used again gets a new id.
 */
static int retire_keys(struct tally *tally)
{
	struct round round = { tally };
	u64 in_table;
	long result;

	tally->keys_created = read_keys_created(tally);
	in_table = tally->keys_created - tally->keys_retired;
	if (in_table > tally->capacity)
		log_warn_once(
			"new keys come too fast, so (other) also has some events of the keys that are shown; choose a key with fewer values");
	if (in_table <= tally->capacity / 2 || !may_start_round(tally))
		return 0;
	if (in_table > tally->capacity - tally->capacity / 4)
		round.idle_count = (tally->last_count + in_table - 1) / in_table;
	tally->rounds++;
	result = batch_walk(tally->ids, retire_if_idle, &round);
	if (result < 0)
		return (int)result;
	/* Not the number removed: when two programs race to add a key, one's id is never used. */
	tally->keys_retired = tally->keys_created - round.kept;
	if (bpf_map_update_elem(bpf_map__fd(tally->retired), &(u32){ 0 }, &tally->keys_retired,
				BPF_ANY))
		return fail(errno, "cannot update the kernel's histograms: %m; see --check");
	return forget_retired_keys(tally);
}

/* Takes the old epoch's cells. While the run goes on, a stuck writer defers that. */
static int drain(struct tally *tally)
{
	long result;

	tally->is_draining = !wait_for_writers(tally) && tally->session->state->live;
	if (tally->is_draining)
		return 0;
	result = batch_walk(tally->cells, take_if_old, tally);
	if (result < 0)
		return (int)result;
	return take_array(tally) ?: pass_cells(tally) ?: retire_keys(tally);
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

/* Collects often enough to keep the kernel's tables from filling. */
static int tick(void *context, u64 horizon __maybe_unused)
{
	struct tally *tally = context;
	u64 elapsed = clock_now() - tally->collected_at;

	if (!tally->cells || elapsed < BUSY_COLLECT_PERIOD)
		return 0;
	if (elapsed < COLLECT_PERIOD && !tally->had_many_cells &&
	    read_keys_created(tally) - tally->keys_created < tally->capacity / 4)
		return 0;
	return collect(tally, NULL);
}

static void free_tally(void *context)
{
	struct tally *tally = context;

	map_free(&tally->keys);
	vec_free(&tally->taken);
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
