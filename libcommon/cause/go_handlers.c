// SPDX-License-Identifier: MIT
/* Requests that begin and end together can be taken for each other, so the result is inferred. */
#include "cause/go_handlers.h"

#define LIVES_SEARCHED 128 /* of those that ended before the answer, and of those after it */
#define WAITS_SEARCHED 4

/* Whether @waker ended one of the first waits of @goroutine from @time on. */
static bool is_woken_by(const struct worker *goroutine, u64 waker, u64 time)
{
	const struct track *absences = &goroutine->tracks[TRACK_ABSENCES];
	const struct entry *wait = track_ending_after(absences, time);

	for (int i = 0; wait && i < WAITS_SEARCHED; i++, wait = track_next(absences, wait)) {
		if (wait->absence.waker == waker)
			return true;
	}
	return false;
}

/* Whichever of the two is first at their channel waits for the other. */
static bool is_dispatcher(const struct history *history, const struct trail *trail, u64 number)
{
	const struct worker *reader = history_find(history, trail->first);
	const struct worker *other = reader ? history_neighbour(history, reader, number) : NULL;

	return other && (other == reader || is_woken_by(reader, number, trail->opened_at) ||
			 is_woken_by(other, reader->id.number, trail->opened_at));
}

/* How far the ends of @life are from the request's. It must cover at least half of that. */
static u64 misfit(const struct entry *life, const struct operation *operation)
{
	u64 start = operation->trail.opened_at, end = operation->end;
	u64 born_at = life->life.born_at, covered_until = min(life->end, end);

	if (born_at < start || covered_until < born_at + (end - start) / 2)
		return ~0ULL;
	return born_at - start + max(life->end, end) - covered_until;
}

const struct entry *go_handler_life(const struct history *history,
				    const struct operation *operation)
{
	const struct trail *trail = &operation->trail;
	const struct worker *process =
		history_find(history, thread_id(trail->first.pid, trail->first.pid));
	const struct entry *life, *best = NULL;
	const struct track *lives;
	u64 least = ~0ULL;

	/* The handler of an aborted request may go on for any time. */
	if (!process || operation->outcome != OUTCOME_COMPLETE)
		return NULL;
	lives = &process->tracks[TRACK_LIVES];
	life = track_starting_from(lives, operation->end);
	for (int i = 0; i < LIVES_SEARCHED && track_previous(lives, life); i++)
		life = track_previous(lives, life);
	for (int i = 0; life && i < 2 * LIVES_SEARCHED; i++, life = track_next(lives, life)) {
		u64 distance = misfit(life, operation);

		if (distance < least && is_dispatcher(history, trail, life->life.creator)) {
			least = distance;
			best = life;
		}
	}
	return best;
}

const struct worker *go_living_handler(const struct history *history,
				       const struct operation *operation)
{
	const struct trail *trail = &operation->trail;
	const struct worker *first = NULL;

	map_for_each(struct worker, worker, &history->workers) {
		if (worker->id.pid == trail->first.pid && !worker->has_exited &&
		    worker->born_at >= trail->opened_at &&
		    (!first || worker->born_at < first->born_at) &&
		    is_dispatcher(history, trail, worker->creator))
			first = worker;
	}
	return first;
}
