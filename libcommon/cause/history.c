// SPDX-License-Identifier: MIT
/* Tracks are sorted arrays. An entry is charged for its label or stack, though it is shared. */
#include "cause/history.h"

#define WORKERS_KEPT 2048 /* when room is needed, idle workers beyond these go first */

static size_t bytes_of(const struct entry *entry)
{
	return sizeof(*entry) + intern_size(entry->label);
}

struct worker *history_find(const struct history *history, struct worker_id id)
{
	return map_find(&history->workers, &id, sizeof(id));
}

struct worker *history_neighbour(const struct history *history, const struct worker *worker,
				 u64 number)
{
	struct worker_id id = worker->id;

	id.number = number;
	return number ? history_find(history, id) : NULL;
}

struct worker *history_touch(struct history *history, struct worker_id id)
{
	struct worker *worker = history_find(history, id);

	if (worker) {
		map_touch(&history->workers, worker);
		return worker;
	}
	worker = map_add(&history->workers, &id, sizeof(id), sizeof(*worker));
	if (!worker)
		return NULL;
	*worker = (struct worker){ id, .known_since = history->known_since };
	list_init(&worker->ready);
	list_init(&worker->quiet);
	history->bytes += sizeof(*worker);
	return worker;
}

struct worker *history_worker_at(const struct history *history, const struct worker *thread,
				 u64 time)
{
	const struct entry *run =
		thread ? track_ending_after(&thread->tracks[TRACK_RUNS], time) : NULL;

	if (!run || run->start > time)
		return (struct worker *)thread;
	return history_find(history, goroutine_id(thread->id.pid, run->goroutine));
}

struct worker *history_running(struct history *history, const struct origin *origin)
{
	struct worker *worker;

	if (history_is_opaque(history, origin->pid))
		return NULL;
	worker = history_touch(history, thread_id(origin->pid, origin->tid));
	worker = history_worker_at(history, worker, origin->time);
	if (worker)
		map_touch(&history->workers, worker);
	return worker;
}

void history_set_opaque(struct history *history, u32 pid, bool is_opaque)
{
	void *known = map_find(&history->opaque, &pid, sizeof(pid));

	if (is_opaque && !known)
		map_add(&history->opaque, &pid, sizeof(pid), 0);
	else if (!is_opaque && known)
		map_remove(&history->opaque, known);
}

bool history_is_opaque(const struct history *history, u32 pid)
{
	return history->opaque.len && map_find(&history->opaque, &pid, sizeof(pid));
}

void history_add(struct history *history, struct worker *worker, enum track_kind kind,
		 struct entry entry)
{
	struct track *track = &worker->tracks[kind];
	size_t at = track->entries.len;

	if (vec_push(&track->entries, entry)) {
		intern_release(entry.label);
		worker->known_since = max(worker->known_since, entry.start);
		return;
	}
	for (; at && track->entries.items[at - 1].start > entry.start; at--)
		track->entries.items[at] = track->entries.items[at - 1];
	track->entries.items[at] = entry;
	track->bytes += bytes_of(&entry);
	history->bytes += bytes_of(&entry);
}

void history_cut(struct history *history, struct worker *worker, enum track_kind kind, u64 time)
{
	struct track *track = &worker->tracks[kind];
	struct entry *last;

	for (; (last = track_last(track)) && last->start >= time; track->entries.len--) {
		track->bytes -= bytes_of(last);
		history->bytes -= bytes_of(last);
		intern_release(last->label);
	}
	if (last)
		last->end = min(last->end, time);
}

void history_relabel(struct history *history, struct track *track, struct entry *entry,
		     const struct label *label)
{
	size_t growth = intern_size(intern_hold(label)) - intern_size(entry->label);

	intern_release(entry->label);
	entry->label = label;
	track->bytes += growth;
	history->bytes += growth;
}

static void drop_oldest(struct history *history, struct track *track, size_t count)
{
	__auto_type entries = &track->entries;
	struct entry *smaller;

	for (size_t i = 0; i < count; i++) {
		track->bytes -= bytes_of(&entries->items[i]);
		history->bytes -= bytes_of(&entries->items[i]);
		intern_release(entries->items[i].label);
	}
	entries->len -= count;
	if (!entries->len) {
		vec_free(entries);
		return;
	}
	memmove(entries->items, entries->items + count, entries->len * sizeof(*smaller));
	smaller = reallocarray(entries->items, entries->len, sizeof(*smaller));
	if (smaller) {
		entries->items = smaller;
		entries->capacity = entries->len;
	}
}

static void remove_worker(struct history *history, struct worker *worker)
{
	array_for_each(track, worker->tracks)
		drop_oldest(history, track, track->entries.len);
	history->known_since = max(history->known_since, worker->ran_at);
	history->bytes -= sizeof(*worker);
	map_remove(&history->workers, worker);
}

static void halve(struct history *history, struct worker *worker, enum track_kind kind)
{
	struct track *track = &worker->tracks[kind];

	if (track->entries.len < 2)
		return;
	drop_oldest(history, track, track->entries.len / 2);
	if (kind != TRACK_SNAPSHOTS && kind != TRACK_LIVES)
		worker->known_since = max(worker->known_since, track->entries.items[0].start);
}

static bool has_room(const struct history *history)
{
	return history->bytes <= (size_t)HISTORY_BYTES_MAX / 4 * 3;
}

void history_trim(struct history *history)
{
	if (history->bytes <= HISTORY_BYTES_MAX)
		return;
	map_for_each(struct worker, worker, &history->workers) {
		if (!has_room(history) && history->workers.len > WORKERS_KEPT && !worker->job_count)
			remove_worker(history, worker);
	}
	for (size_t limit = HISTORY_BYTES_MAX / 2; limit && !has_room(history); limit /= 2) {
		map_for_each(struct worker, worker, &history->workers) {
			for (enum track_kind kind = 0; kind < TRACK_COUNT; kind++) {
				if (worker->tracks[kind].bytes > limit)
					halve(history, worker, kind);
			}
		}
	}
}

void history_free(struct history *history)
{
	map_for_each(struct worker, worker, &history->workers)
		remove_worker(history, worker);
	map_free(&history->workers);
	map_free(&history->opaque);
}

struct entry *track_starting_from(const struct track *track, u64 time)
{
	size_t low = 0, high = track->entries.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (track->entries.items[middle].start < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low < track->entries.len ? &track->entries.items[low] : NULL;
}

struct entry *track_ending_after(const struct track *track, u64 time)
{
	struct entry *next = track_starting_from(track, time);
	struct entry *previous = track_previous(track, next);

	if (previous && previous->end > time)
		return previous;
	while (next && next->end <= time)
		next = track_next(track, next);
	return next;
}

struct entry *track_last(const struct track *track)
{
	return track->entries.len ? &track->entries.items[track->entries.len - 1] : NULL;
}
