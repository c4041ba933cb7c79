// SPDX-License-Identifier: MIT
/*
 * Goes by each worker's latest snapshot. Where nothing ties an operation to a worker, the answer is
 * the line that most of the possible workers are at.
 */
#include "cause/whereabouts.h"

#include "cause/activity.h"
#include "cause/go_handlers.h"
#include "cause/jobs.h"

static const struct whereabouts unknown = { { .part = PART_OTHER }, NULL, ATTRIBUTION_SHARED };

/* A waiting stack holds for as long as the worker has not run. Any stack from @since on will do. */
static struct whereabouts look_at(const struct worker *worker, u64 since)
{
	const struct entry *last = track_last(&worker->tracks[TRACK_SNAPSHOTS]);
	struct whereabouts where = { { .part = PART_OTHER } };

	if (!last || last->start < since)
		return where;
	where.stack = last->stack;
	where.reason.part =
		last->snapshot == SNAPSHOT_WAITING ? snapshot_refine(last, last->part) : PART_CPU;
	return where;
}

struct vote {
	struct whereabouts where;
	size_t lead, voters;
};

/* Finds a majority if there is one. Of two, the deeper stack is less likely a main loop's. */
static void cast(struct vote *vote, struct whereabouts where)
{
	const struct kept_stack *leader = vote->where.stack;

	vote->voters++;
	if (leader && leader->own == where.stack->own)
		vote->lead++;
	else if (!leader || (vote->lead == 1 && where.stack->depth > leader->depth) || !vote->lead)
		*vote = (struct vote){ where, 1, vote->voters };
	else
		vote->lead--;
}

static struct whereabouts result_of(struct vote vote)
{
	vote.where.attribution = vote.voters == 1 ? ATTRIBUTION_INFERRED : ATTRIBUTION_SHARED;
	return vote.voters ? vote.where : unknown;
}

static bool is_at_work(const struct whereabouts *where)
{
	return where->stack && where->stack->own && where->reason.part != PART_PEER &&
	       where->reason.part != PART_OTHER;
}

/* Among the workers that serve no known job. Stacks from before @since are of other work. */
static struct whereabouts find_unclaimed(const struct history *history, u32 pid, u64 since)
{
	struct vote vote = {};

	map_for_each(struct worker, worker, &history->workers) {
		struct whereabouts where = look_at(worker, since);

		if (worker->id.pid == pid && !worker->marked && !worker->has_exited &&
		    is_at_work(&where))
			cast(&vote, where);
	}
	return result_of(vote);
}

struct whereabouts whereabouts_of_earlier(const struct history *history, u32 pid)
{
	return find_unclaimed(history, pid, 0);
}

/* A listener may be shared with other processes, so theirs count if @pid serves nothing itself. */
static struct whereabouts find_busy(const struct history *history, u32 pid, bool needs_job)
{
	struct vote vote = {};

	map_for_each(struct worker, worker, &history->workers) {
		struct whereabouts where = look_at(worker, 0);
		const struct label *job = jobs_current(worker);

		where.reason.label = job;
		if ((!pid || worker->id.pid == pid) && !worker->has_exited && is_at_work(&where) &&
		    (job || !needs_job))
			cast(&vote, where);
	}
	return result_of(vote);
}

struct whereabouts whereabouts_of_unread(const struct history *history, u32 pid)
{
	struct whereabouts where = find_busy(history, pid, true);

	if (!where.stack)
		where = find_busy(history, 0, true);
	if (!where.stack)
		where = find_busy(history, pid, false);
	where.reason.instead = where.stack && !where.reason.label ? where.reason.part : 0;
	where.reason.part = PART_QUEUE;
	return where;
}

static const struct entry *open_call_of(const struct worker *worker,
					const struct operation *operation)
{
	const struct trail *trail = &operation->trail;

	track_for_each(call, &worker->tracks[TRACK_CALLS], operation->start, ~0ULL) {
		if (call->end == ~0ULL && (trail->is_call ? call->call.id : call->job) == trail->id)
			return call;
	}
	return NULL;
}

static struct whereabouts look_at_call(const struct worker *worker, const struct entry *call)
{
	const struct entry *write = snapshot_of_write(worker, call);
	struct whereabouts where = look_at(worker, call->start);

	/* An event loop is somewhere else by now. */
	if (worker->is_loop || !where.stack) {
		where.stack = write ? write->stack : NULL;
		where.attribution = ATTRIBUTION_INFERRED;
	}
	where.reason = (struct reason){ call->label, PART_CALL };
	return where;
}

static struct whereabouts look_at_handler(const struct worker *handler)
{
	struct whereabouts where;

	if (!handler)
		return unknown;
	where = look_at(handler, handler->born_at);
	where.attribution = ATTRIBUTION_INFERRED;
	return where;
}

struct whereabouts whereabouts_of(const struct history *history, const struct operation *operation)
{
	const struct trail *trail = &operation->trail;
	const struct origin *origin = &operation->origin;
	const struct worker *worker = history_find(
		history, trail->id ? trail->first : thread_id(origin->pid, origin->tid));
	const struct entry *call = worker && trail->id ? open_call_of(worker, operation) : NULL;
	struct whereabouts where;

	if (!worker)
		return unknown;
	if (call)
		return look_at_call(worker, call);
	if (worker->id.is_goroutine && trail->is_multiplexed)
		return look_at_handler(go_living_handler(history, operation));
	where = look_at(worker, operation->dequeued ?: operation->start);
	if (!trail->id && !operation->overlaps)
		return where;
	if (worker->marked_id == trail->id && !worker->slept_at &&
	    where.reason.part != PART_OTHER) {
		where.attribution = worker->is_loop ? ATTRIBUTION_INFERRED : ATTRIBUTION_EXACT;
		return where;
	}
	/* Its reader has gone on to other things, and may have handed it to a pool. */
	return find_unclaimed(history, worker->id.pid, operation->start);
}
