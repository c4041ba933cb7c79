// SPDX-License-Identifier: MIT
/*
 * A served operation is its time in the queue, then its worker's turns on it, and the *gaps*
 * between those. Only event loops leave gaps. What a job waited for in one is told by its calls, or
 * else by how the gap ended.
 */
#include "cause/explain.h"

#include "cause/go_explain.h"
#include "cause/handoffs.h"
#include "cause/nearby.h"
#include "cause/part.h"
#include "util/clock.h"

#define BRIEF_WAIT (5 * NS_PER_MS)
#define TIMER_SLACK NS_PER_MS /* a poll's timeout is rounded to this */

struct served {
	struct walk walk;
	const struct history *history;
	const struct trail *trail;
	const struct worker *worker;
	u64 end;
	const struct entry *call;      /* the first of its calls that may still matter */
	const struct entry *next_turn; /* after the current gap, or NULL */
};

static const struct entry *next_of_job(const struct served *served, enum track_kind kind,
				       const struct entry *entry)
{
	const struct track *track = &served->worker->tracks[kind];

	while (entry && entry->start < served->end && entry->job != served->trail->id)
		entry = track_next(track, entry);
	return entry && entry->start < served->end ? entry : NULL;
}

/* The first of the job's calls that has not ended yet. */
static const struct entry *current_call(struct served *served)
{
	const struct track *calls = &served->worker->tracks[TRACK_CALLS];

	served->call = next_of_job(served, TRACK_CALLS, served->call);
	while (served->call && served->call->end <= served->walk.time)
		served->call = next_of_job(served, TRACK_CALLS, track_next(calls, served->call));
	return served->call;
}

/* When the loop's next timer was due as it began the poll, or ~0. */
static u64 timer_of(const struct entry *poll)
{
	return poll->absence.timeout_ms < 0 ? ~0ULL :
					      poll->start + poll->absence.timeout_ms * NS_PER_MS;
}

/* A thread of a pool takes up work at the end of a wait that is older than the work. */
static void walk_pooled(struct walk *walk, const struct worker *worker, u32 job, u64 end)
{
	const struct entry *idle = track_ending_after(&worker->tracks[TRACK_ABSENCES], walk->time);

	if (idle && idle->start < walk->time)
		walk_behind(walk, worker, UNCLAIMED_IS_QUEUE, min(idle->end, end));
	walk_work(walk, worker, job, end);
}

/* A turn counts from when the loop woke, so the job may have resumed at any time until its end. */
static u64 action_after(const struct served *served, u64 gap_end)
{
	const struct entry *turn = served->next_turn;

	return turn && turn->start <= gap_end ? min(turn->end, served->end) : gap_end;
}

static void wait_unseen(struct served *served, enum part part, enum wait_kind kind, u64 end)
{
	struct walk *walk = &served->walk;
	u64 start = walk->time;
	const struct portion *portion = walk_wait(walk, (struct reason){ .part = part }, end);

	walk_add_nearby(walk, portion, served->worker, served->trail->id, kind, start);
	if (served->next_turn)
		walk_add_resumption(walk, portion, served->worker, served->next_turn, kind, start);
}

/* While the loop slept, the job was not ready. So it waited until the last poll's end at least. */
static void explain_polls(struct served *served, const struct entry *poll, u64 end)
{
	struct walk *walk = &served->walk;
	u64 woken_at = min(poll->absence.woken_at, end), began = served->trail->answer_began_at;
	/* If a helper woke the loop and another job ran first, a timer may have come due since. */
	u64 resumed_by = poll->absence.waker && poll->end < end ? action_after(served, end) : end;
	bool was_timer_due = timer_of(poll) <= resumed_by + TIMER_SLACK;

	if (activity_at(walk->pauses, served->worker, poll->start).part != PART_OTHER)
		walk_work(walk, served->worker, served->trail->id, woken_at);
	else if (poll->absence.waker && !was_timer_due)
		walk_queued_handoff(walk, served->worker, served->trail->id, poll, woken_at);
	else if (poll->is_woken_by_child && (!was_timer_due || poll->end >= end))
		wait_unseen(served, PART_CALL, WAIT_FOR_CHILD, woken_at);
	else if (was_timer_due && !may_await_helper(walk, served->worker, end))
		wait_unseen(served, PART_SLEEP, WAIT_FOR_TIMER,
			    min(max(timer_of(poll), woken_at), end));
	walk_wait(walk,
		  (struct reason){ .part = began && began <= walk->time ? PART_PEER : PART_OTHER },
		  woken_at);
}

/* After a timer, a job may wait a moment for a connection. This finds the poll before that. */
static const struct entry *timed_poll(const struct served *served, const struct entry *last,
				      u64 end)
{
	for (const struct entry *poll = last; poll && poll->end + BRIEF_WAIT > end;
	     poll = last_poll(served->worker, served->walk.time, poll->start)) {
		if (timer_of(poll) <= end + TIMER_SLACK)
			return poll;
	}
	return last;
}

/* A call that no read led to may be a background task's, so hand-offs can go on through it. */
static void explain_handoffs_past_call(struct served *served)
{
	const struct worker *loop = served->worker;
	struct walk *walk = &served->walk;
	const struct entry *poll;

	walk_handoffs(walk, loop, served->trail->id, served->end, served->end);
	poll = last_poll(loop, walk->time, served->end);
	if (poll && timer_of(poll) > served->end + TIMER_SLACK && is_waker_busy(walk, loop, poll))
		walk_queued_handoff(walk, loop, served->trail->id, poll,
				    min(poll->absence.woken_at, served->end));
}

/* A gap, or the rest of one, in which the job has no call under way. */
static void explain_quiet(struct served *served, u64 end)
{
	const struct entry *call = current_call(served), *poll;
	enum tie tie = call ? call->call.tie : TIE_IN_TURN;
	struct walk *walk = &served->walk;

	if (served->trail->input_arrived_at > walk->time) {
		walk_wait(walk, (struct reason){ .part = PART_PEER },
			  min(served->trail->input_arrived_at, end));
	} else if (tie == TIE_AFTER_POOL) {
		wait_unseen(served, PART_LOCK, WAIT_FOR_LOCK, end);
	} else {
		if (tie == TIE_RESUMED && call->start <= action_after(served, end))
			explain_handoffs_past_call(served);
		else
			walk_handoffs(walk, served->worker, served->trail->id, end,
				      action_after(served, end));
		poll = walk->time < end ? last_poll(served->worker, walk->time, end) : NULL;
		if (tie == TIE_RESUMED)
			poll = timed_poll(served, poll, end);
		if (poll)
			explain_polls(served, poll, end);
	}
	walk_behind(walk, served->worker, UNCLAIMED_IS_SHARED, end);
}

static void explain_gap(struct served *served, u64 end)
{
	struct walk *walk = &served->walk;

	while (walk->time < end) {
		const struct entry *call = current_call(served);

		if (walk->time < served->worker->known_since)
			walk_work(walk, served->worker, served->trail->id,
				  min(served->worker->known_since, end));
		else if (!call || call->start > walk->time)
			explain_quiet(served, call ? min(call->start, end) : end);
		else if (call->call.answered_at > walk->time)
			walk_call(walk, served->worker, call, min(call->call.answered_at, end));
		else
			walk_behind(walk, served->worker, UNCLAIMED_WORK_IS_QUEUE,
				    min(call->end, end));
	}
}

static void explain_turns(struct served *served)
{
	const struct track *turns = &served->worker->tracks[TRACK_TURNS];
	struct walk *walk = &served->walk;
	const struct entry *turn =
		next_of_job(served, TRACK_TURNS, track_ending_after(turns, walk->time));

	served->call = track_starting_from(&served->worker->tracks[TRACK_CALLS], walk->time);
	/* Even within one turn, a loop can have run a timer or another job's callback. */
	if (served->worker->is_loop || !turn || turn->start > walk->time || turn->end < served->end)
		walk->attribution = ATTRIBUTION_INFERRED;
	for (; turn; turn = next_of_job(served, TRACK_TURNS, track_next(turns, turn))) {
		served->next_turn = turn;
		explain_gap(served, turn->start);
		walk_work(walk, served->worker, served->trail->id, min(turn->end, served->end));
	}
	served->next_turn = NULL;
	explain_gap(served, served->end);
}

/* One thread read the request, and another served it when it was free. */
static void explain_handed_on(struct served *served)
{
	const struct track *turns = &served->worker->tracks[TRACK_TURNS];
	const struct entry *turn = track_previous(turns, track_starting_from(turns, served->end));

	if (served->trail->is_handed_on)
		walk_wait(&served->walk, (struct reason){ .part = PART_PEER },
			  min(served->trail->input_arrived_at, served->end));
	if (turn && turn->job == served->trail->id)
		walk_behind(&served->walk, served->worker, UNCLAIMED_IS_QUEUE, turn->start);
	walk_pooled(&served->walk, served->worker, JOB_ANY, served->end);
}

static void explain_call(struct served *served)
{
	struct walk *walk = &served->walk;
	u64 answered_at = min(served->trail->input_arrived_at ?: ~0ULL, served->end);

	track_for_each(call, &served->worker->tracks[TRACK_CALLS], walk->time, walk->time + 1) {
		if (call->call.id == served->trail->id)
			walk_call(walk, served->worker, call, answered_at);
	}
	walk_wait(walk, (struct reason){ .part = PART_CALL }, answered_at);
	walk_behind(walk, served->worker, UNCLAIMED_WORK_IS_QUEUE, served->end);
}

/* A span, or an operation whose request was not read during the run. */
static void explain_thread(struct served *served, const struct operation *operation)
{
	const struct trail *trail = served->trail;
	bool has_moved = trail->first.pid && !worker_id_equals(trail->first, trail->last);

	if (operation->overlaps && (served->worker->is_loop || has_moved))
		served->walk.attribution = ATTRIBUTION_SHARED;
	walk_work(&served->walk, served->worker, JOB_ANY, served->end);
}

static const struct worker *worker_of(const struct history *history,
				      const struct operation *operation)
{
	const struct trail *trail = &operation->trail;

	if (trail->last.pid || trail->first.pid)
		return history_find(history, trail->last.pid ? trail->last : trail->first);
	return history_worker_at(
		history,
		history_find(history, thread_id(operation->origin.pid, operation->origin.tid)),
		operation->end);
}

struct explanation *explain(const struct history *history, const struct pauses *pauses,
			    const struct operation *operation, bool *is_whole)
{
	const struct worker *reader = history_find(history, operation->trail.first);
	struct served served = { { pauses, explanation_new(), operation->start,
				   .history = history },
				 history,
				 &operation->trail,
				 worker_of(history, operation),
				 operation->end };
	u64 read_at = min(operation->dequeued, operation->end);

	if (!served.walk.result)
		return NULL;
	if (served.worker && go_explain(&served.walk, served.worker, operation)) {
		*is_whole = !served.walk.has_met_unknown;
		return served.walk.result;
	}
	if (reader)
		walk_behind(&served.walk, reader, UNCLAIMED_IS_QUEUE, read_at);
	walk_wait(&served.walk, (struct reason){ .part = PART_QUEUE }, read_at);
	if (served.worker && operation->trail.is_call)
		explain_call(&served);
	else if (served.worker && !operation->trail.id)
		explain_thread(&served, operation);
	else if (served.worker && (served.worker != reader || operation->trail.is_handed_on))
		explain_handed_on(&served);
	else if (served.worker)
		explain_turns(&served);
	walk_wait(&served.walk, (struct reason){ .part = PART_OTHER }, operation->end);
	*is_whole = served.worker && !served.walk.has_met_unknown;
	return served.walk.result;
}
