// SPDX-License-Identifier: MIT
/*
 * A goroutine does one thing at a time, so its history is its operation's. A wait on a channel or a
 * WaitGroup is a lock, unless the goroutine that ended it was working for the waiter: because the
 * waiter had started it, or because it had read the answer to a call, as net/http's readLoop does.
 */
#include "cause/go_explain.h"

#include "cause/go_handlers.h"

#define HELPER_DEPTH_MAX 4
#define CALLS_SEARCHED_MAX 256
#define RUNS_AHEAD_MAX 256 /* so that a long queue behind many short runs costs no more */

static u64 distance(u64 a, u64 b)
{
	return a > b ? a - b : b - a;
}

/*
 * The call that @wait was for, among those that were handed to a writer from @since on
 * and whose answers its @waker read. With HTTP/2 there can be several.
 */
static const struct entry *awaited_call(const struct worker *waker, const struct entry *wait,
					u64 since)
{
	const struct entry *best = NULL;
	u64 woken_at = wait->absence.woken_at;
	int searched = 0;

	track_for_each(call, &waker->tracks[TRACK_CALLS], since, woken_at) {
		if (searched++ == CALLS_SEARCHED_MAX)
			break;
		if (call->call.is_of_other_writer && call->end > wait->start &&
		    (!best || distance(call->end, woken_at) < distance(best->end, woken_at)))
			best = call;
	}
	return best;
}

/*
 * When the goroutine last began work that can have led to @wait. Preemptions do not count, and nor
 * does one earlier wait on a channel: net/http also tells the caller when its request is written.
 */
static u64 work_began_at(const struct worker *goroutine, const struct entry *wait)
{
	const struct track *absences = &goroutine->tracks[TRACK_ABSENCES];
	int channel_waits = 0;

	while ((wait = track_previous(absences, wait))) {
		if (wait->awaits_channel ?
			    channel_waits++ :
			    wait->part != PART_GC && wait->absence.woken_at > wait->start)
			return wait->end;
	}
	return 0;
}

static bool is_woken_by_helper(const struct entry *wait, int depth)
{
	/* The siblings of a request's own goroutine serve other requests. */
	return depth < HELPER_DEPTH_MAX &&
	       (wait->waker_kin == KIN_CHILD || (depth && wait->waker_kin == KIN_SIBLING));
}

/* NOLINTNEXTLINE(misc-no-recursion): HELPER_DEPTH_MAX bounds it. */
static void walk_goroutine(struct walk *walk, const struct worker *goroutine, int depth, u64 end)
{
	const struct track *absences = &goroutine->tracks[TRACK_ABSENCES];
	enum attribution best = walk->attribution;

	for (const struct entry *wait = track_ending_after(absences, walk->time);
	     wait && wait->start < end; wait = track_next(absences, wait)) {
		const struct worker *waker =
			wait->part == PART_LOCK ?
				history_neighbour(walk->history, goroutine, wait->absence.waker) :
				NULL;
		const struct entry *call =
			waker ? awaited_call(waker, wait, work_began_at(goroutine, wait)) : NULL;
		u64 woken_at = min(wait->absence.woken_at, end);

		if (!call && !(waker && is_woken_by_helper(wait, depth)))
			continue;
		walk_work(walk, goroutine, JOB_ANY, wait->start);
		walk->attribution = ATTRIBUTION_INFERRED;
		if (call)
			walk_parked_for_call(walk, goroutine, call,
					     min(call->call.answered_at, woken_at));
		walk_goroutine(walk, waker, call ? HELPER_DEPTH_MAX : depth + 1, woken_at);
		walk->attribution = best;
	}
	walk_work(walk, goroutine, JOB_ANY, end);
}

/* While the dispatcher is parked too, a handler that it then wakes is waiting for the client. */
static void walk_dispatched(struct walk *walk, const struct worker *handler,
			    const struct worker *dispatcher, u64 end)
{
	const struct track *idles = &dispatcher->tracks[TRACK_ABSENCES];

	track_for_each(wait, &handler->tracks[TRACK_ABSENCES], walk->time, end) {
		u64 woken_at = min(wait->absence.woken_at, end);
		const struct entry *idle =
			track_previous(idles, track_starting_from(idles, woken_at));

		if (wait->part != PART_LOCK || wait->absence.waker != dispatcher->id.number)
			continue;
		walk_goroutine(walk, handler, 0, wait->start);
		if (idle && idle->absence.woken_at > walk->time)
			walk_parked(walk, handler, (struct reason){ .part = PART_PEER },
				    min(idle->absence.woken_at, woken_at));
		walk_work(walk, dispatcher, JOB_ANY, woken_at);
	}
	walk_goroutine(walk, handler, 0, end);
}

static void explain_multiplexed(struct walk *walk, const struct worker *reader,
				const struct operation *operation)
{
	const struct entry *life = go_handler_life(walk->history, operation);
	const struct worker *handler =
		life ? history_neighbour(walk->history, reader, life->life.goroutine) : NULL;

	if (!handler)
		return;
	walk->attribution = ATTRIBUTION_INFERRED;
	walk_wait(walk, (struct reason){ .part = PART_QUEUE }, life->life.born_at);
	walk_dispatched(walk, handler, history_neighbour(walk->history, reader, life->life.creator),
			min(life->end, operation->end));
}

/* The thread on which the goroutine was running at @time, or NULL. */
static const struct worker *thread_at(const struct history *history, const struct worker *goroutine,
				      u64 time)
{
	const struct track *absences = &goroutine->tracks[TRACK_ABSENCES];
	const struct entry *absence = track_previous(absences, track_starting_from(absences, time));

	return absence ? history_find(history,
				      thread_id(goroutine->id.pid, absence->absence.resumed_by)) :
			 NULL;
}

/* Input lay unread until @end, behind whatever the thread that then read it ran before. */
static void walk_queue(struct walk *walk, const struct worker *thread, u64 end)
{
	for (int i = 0; thread && walk->time < end && i < RUNS_AHEAD_MAX; i++) {
		const struct entry *run =
			track_ending_after(&thread->tracks[TRACK_RUNS], walk->time);
		const struct worker *ahead = history_worker_at(walk->history, thread, walk->time);
		struct activity activity = activity_at(walk->pauses, thread, walk->time);
		u64 until = min(!run ? end : ahead == thread ? run->start : run->end, end);

		/* A thread that runs no goroutine and sleeps has just not been told yet. */
		if (ahead == thread)
			until = min(until, activity.until);
		if (!ahead ||
		    (ahead == thread && activity.part != PART_RUNQUEUE && activity.part != PART_GC))
			walk_wait(walk, (struct reason){ .part = PART_QUEUE }, until);
		else
			walk_behind(walk, ahead, UNCLAIMED_IS_QUEUE, until);
	}
	walk_wait(walk, (struct reason){ .part = PART_QUEUE }, end);
}

static void explain_call(struct walk *walk, const struct worker *writer,
			 const struct operation *operation)
{
	const struct trail *trail = &operation->trail;
	const struct worker *reader = history_find(walk->history, trail->last);
	u64 answered_at = min(trail->input_arrived_at ?: ~0ULL, operation->end);

	track_for_each(call, &writer->tracks[TRACK_CALLS], walk->time, walk->time + 1) {
		if (call->call.id == trail->id)
			walk_call(walk, writer, call, answered_at);
	}
	walk_wait(walk, (struct reason){ .part = PART_CALL }, answered_at);
	walk_queue(walk, reader ? thread_at(walk->history, reader, operation->end) : NULL,
		   operation->end);
}

bool go_explain(struct walk *walk, const struct worker *worker, const struct operation *operation)
{
	const struct worker *first = history_find(walk->history, operation->trail.first);
	u64 read_at = min(operation->dequeued, operation->end);

	if (!worker->id.is_goroutine && !worker->tracks[TRACK_RUNS].entries.len)
		return false;
	walk_queue(walk, first ? thread_at(walk->history, first, read_at) : NULL, read_at);
	if (operation->trail.is_call) {
		explain_call(walk, first ?: worker, operation);
	} else if (first && operation->trail.is_multiplexed) {
		explain_multiplexed(walk, first, operation);
	} else if (worker->id.is_goroutine && !operation->trail.is_multiplexed) {
		/* net/http may read the first byte in a child goroutine, which is no helper. */
		walk_work(walk, worker, JOB_ANY, min(operation->trail.opened_at, operation->end));
		walk_goroutine(walk, worker, 0, operation->end);
	}
	walk_wait(walk, (struct reason){ .part = PART_OTHER }, operation->end);
	return true;
}
