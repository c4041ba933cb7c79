// SPDX-License-Identifier: MIT
/* Each thread's and process's pauses, as a sorted array with running totals. */
#include "cause/pauses.h"

#include "util/vec.h"

struct history_key {
	u32 pid;
	u32 tid; /* 0 for pauses of the whole process */
};

/* The running total makes a request cost two searches, however many pauses it spans. */
struct stretch {
	u64 start, end;
	u64 paused_before;
};

struct history {
	VEC(struct stretch) stretches; /* in order, and apart */
	u64 paused;
};

/* The index of the first stretch that ends after @time. */
static size_t first_after(const struct history *history, u64 time)
{
	size_t low = 0, high = history->stretches.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (history->stretches.items[middle].end <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static u64 paused_until(const struct history *history, u64 time)
{
	size_t index = first_after(history, time);
	const struct stretch *stretch;

	if (index == history->stretches.len)
		return history->paused;
	stretch = &history->stretches.items[index];
	return stretch->paused_before + (time > stretch->start ? time - stretch->start : 0);
}

/* Forgets the pauses that had ended by @time, and gives their memory back. */
static void trim(struct pauses *pauses, struct history *history, u64 time)
{
	__auto_type stretches = &history->stretches;
	size_t gone = first_after(history, time);
	struct stretch *smaller;

	pauses->count -= gone;
	stretches->len -= gone;
	if (!stretches->len) {
		vec_free(stretches);
		map_remove(&pauses->histories, history);
		return;
	}
	memmove(stretches->items, stretches->items + gone, stretches->len * sizeof(*smaller));
	smaller = reallocarray(stretches->items, stretches->len, sizeof(*smaller));
	if (smaller) {
		stretches->items = smaller;
		stretches->capacity = stretches->len;
	}
}

/* Halves the time that is remembered until a quarter of the room is free. */
static void make_room(struct pauses *pauses, u64 now)
{
	u64 since = 0;

	while (pauses->count > PAUSES_MAX / 4 * 3 && since < now) {
		size_t before = pauses->count;

		since += (now - since + 1) / 2;
		map_for_each(struct history, history, &pauses->histories)
			trim(pauses, history, since);
		if (pauses->count < before)
			pauses->known_since = max(pauses->known_since, since);
	}
}

void pauses_add(struct pauses *pauses, u32 pid, u32 tid, u64 start, u64 end)
{
	const struct history_key key = { pid, tid };
	struct stretch stretch = { start, end };
	struct history *history;

	if (pauses->count >= PAUSES_MAX)
		make_room(pauses, stretch.end);
	history = map_ensure(&pauses->histories, &key, sizeof(key), sizeof(*history));
	if (history && history->stretches.len) {
		stretch.start = max(stretch.start,
				    history->stretches.items[history->stretches.len - 1].end);
		stretch.end = max(stretch.end, stretch.start);
	}
	stretch.paused_before = history ? history->paused : 0;
	if (!history || vec_push(&history->stretches, stretch)) {
		pauses->known_since = max(pauses->known_since, stretch.end);
		return;
	}
	history->paused += stretch.end - stretch.start;
	pauses->count++;
}

static u64 paused_between(const struct pauses *pauses, struct history_key key, u64 start, u64 end)
{
	const struct history *history = map_find(&pauses->histories, &key, sizeof(key));

	return history ? paused_until(history, end) - paused_until(history, start) : 0;
}

bool pauses_within(const struct pauses *pauses, const struct origin *origin, u64 start, u64 end,
		   u64 *paused)
{
	*paused = paused_between(pauses, (struct history_key){ origin->pid, 0 }, start, end);
	if (origin->tid)
		*paused += paused_between(pauses, (struct history_key){ origin->pid, origin->tid },
					  start, end);
	return start >= pauses->known_since;
}

static const struct stretch *next_stretch(const struct pauses *pauses, struct history_key key,
					  u64 time)
{
	const struct history *history = map_find(&pauses->histories, &key, sizeof(key));
	size_t index = history ? first_after(history, time) : 0;

	return history && index < history->stretches.len ? &history->stretches.items[index] : NULL;
}

bool pauses_next(const struct pauses *pauses, u32 pid, u32 tid, u64 time, u64 *start, u64 *end)
{
	const struct stretch *next = next_stretch(pauses, (struct history_key){ pid, 0 }, time);
	const struct stretch *own = next_stretch(pauses, (struct history_key){ pid, tid }, time);

	if (own && (!next || own->start < next->start))
		next = own;
	if (!next)
		return false;
	*start = next->start;
	*end = next->end;
	return true;
}

void pauses_forget(struct pauses *pauses, pid_t pid)
{
	map_for_each(struct history, history, &pauses->histories) {
		const struct history_key *key = map_key(history, NULL);

		if (key->pid == (u32)pid)
			trim(pauses, history, ~0ULL);
	}
}

void pauses_free(struct pauses *pauses)
{
	map_for_each(struct history, history, &pauses->histories)
		vec_free(&history->stretches);
	map_free(&pauses->histories);
}
