// SPDX-License-Identifier: MIT
/* A waker may itself have been waiting, so the search for a holder follows a chain of them. */
#include "cause/wakers.h"

#include "cause/habits.h"
#include "cause/jobs.h"
#include "util/clock.h"

#define CHAIN_MAX 8
#define CALLS_SEARCHED_MAX 64
#define RETRY_NS (200 * NS_PER_US) /* a wait that resumes within this time is the same one */

/* The thread that ended @wait, which may have timed out and been retried. */
static const struct worker *waker_of(const struct walk *walk, const struct worker *worker,
				     const struct entry *wait)
{
	for (int i = 0; wait && !wait->absence.waker && i < CHAIN_MAX; i++) {
		const struct entry *next = track_next(&worker->tracks[TRACK_ABSENCES], wait);

		wait = next && next->start < wait->end + RETRY_NS ? next : NULL;
	}
	if (!wait || worker->id.is_goroutine)
		return NULL;
	return history_neighbour(walk->history, worker, wait->absence.waker);
}

/* The kind of the scripts that @worker was last seen to run, or FRAME_NATIVE for none. */
static enum frame_kind language_of(const struct worker *worker)
{
	const struct entry *last = track_last(&worker->tracks[TRACK_SNAPSHOTS]);

	for (u32 i = 0; last && last->stack && i < last->stack->depth; i++) {
		if (frame_kind_is_script(last->stack->frames[i]->kind))
			return last->stack->frames[i]->kind;
	}
	return FRAME_NATIVE;
}

/* A turn is recorded only at its end. */
static void find_job(struct holder *holder, u64 time)
{
	const struct worker *worker = holder->worker;
	const struct entry *turn = track_ending_after(&worker->tracks[TRACK_TURNS], time);
	u64 start = turn ? turn->start : worker->marked_at, end = turn ? turn->end : ~0ULL;

	if (start <= time)
		holder->job = turn ? turn->label : jobs_current(worker);
	holder->until = min(holder->until, start <= time ? end : start);
}

struct holder holder_of_global_lock(const struct walk *walk, const struct worker *worker,
				    struct activity activity)
{
	u64 until = activity.until;
	struct holder holder;

	if (activity.part != PART_LOCK || !habits_of(language_of(worker))->has_global_lock)
		return (struct holder){ .until = until };
	for (int i = 0; activity.part == PART_LOCK && i < CHAIN_MAX; i++) {
		worker = waker_of(walk, worker, activity.absence);
		if (!worker)
			break;
		activity = activity_at(walk->pauses, worker, walk->time);
		until = min(until, activity.until);
	}
	if (activity.part != PART_CPU && activity.part != PART_RUNQUEUE && activity.part != PART_GC)
		return (struct holder){ .until = until };
	holder = (struct holder){ worker, activity, .until = until };
	find_job(&holder, walk->time);
	return holder;
}

/* How far the ends of @call are from those of @wait. */
static u64 misfit(const struct entry *call, const struct entry *wait)
{
	return max(call->start, wait->start) - min(call->start, wait->start) +
	       wait->absence.woken_at - call->end;
}

/* Of @best and the calls of no job that @helper had answered during @wait, the best fit. */
static const struct entry *fit_call(const struct worker *helper, const struct entry *wait,
				    const struct entry *best)
{
	const struct track *calls = &helper->tracks[TRACK_CALLS];
	const struct entry *call = track_starting_from(calls, wait->absence.woken_at);

	for (int i = 0; i < CALLS_SEARCHED_MAX && (call = track_previous(calls, call)); i++) {
		if (!call->job && call->end > wait->start && call->end <= wait->absence.woken_at &&
		    (!best || misfit(call, wait) < misfit(best, wait)))
			best = call;
	}
	return best;
}

const struct entry *call_of_helper(const struct walk *walk, const struct worker *worker,
				   const struct activity *activity)
{
	const struct track *calls = &worker->tracks[TRACK_CALLS];
	const struct entry *own = track_previous(calls, track_starting_from(calls, walk->time));
	const struct entry *wait = activity->absence, *call = NULL;
	const struct worker *waker;

	if (!wait || wait->part != PART_LOCK || !wait->absence.waker || worker->id.is_goroutine)
		return NULL;
	/* The rest of a wait for a call of its own is not for somebody else's. */
	if (own && own->job && own->call.answered_at > wait->start)
		return NULL;
	if (activity->part == PART_CALL) {
		/* Its stack says that it awaits a call, which any thread may have written. */
		map_for_each(struct worker, helper, &walk->history->workers) {
			if (helper->id.pid == worker->id.pid)
				call = fit_call(helper, wait, call);
		}
	} else if (activity->part == PART_LOCK) {
		/* One that gives back a pool's connection has made calls too, but is no loop. */
		waker = waker_of(walk, worker, wait);
		call = waker && waker->is_loop ? fit_call(waker, wait, NULL) : NULL;
	}
	return call && call->call.answered_at > walk->time ? call : NULL;
}

static bool serves_jobs(const struct worker *worker)
{
	return worker->job_count || worker->tracks[TRACK_TURNS].entries.len;
}

/* A new thread's first absence has no start, and nothing wakes it. */
static bool is_birth(const struct entry *absence)
{
	return !absence->start && absence->absence.woken_at == absence->end;
}

/* It was idle or not yet started when the operation began. A pool's threads may wake each other. */
const struct worker *delegate_of(const struct walk *walk, const struct worker *worker,
				 const struct activity *activity)
{
	const struct entry *wait = activity->absence;
	const struct worker *delegate, *link;
	u64 began_at = walk_start(walk);

	if (activity->part != PART_LOCK || !wait || !wait->absence.waker || !serves_jobs(worker))
		return NULL;
	link = delegate = waker_of(walk, worker, wait);
	if (!delegate || language_of(delegate) != language_of(worker))
		return NULL; /* such as the JVM's own threads */
	for (int i = 0; link && !link->is_loop && !serves_jobs(link) && i < CHAIN_MAX; i++) {
		const struct entry *idle =
			track_ending_after(&link->tracks[TRACK_ABSENCES], began_at);

		if (!idle || idle->start > began_at)
			break;
		if (!idle->absence.waker)
			return is_birth(idle) ? delegate : NULL;
		link = waker_of(walk, link, idle);
	}
	return link == worker ? delegate : NULL;
}
