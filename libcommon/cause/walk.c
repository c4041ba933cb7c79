// SPDX-License-Identifier: MIT
/* Times come from the scheduler and are exact. Stacks are samples that say how to split them. */
#include "cause/walk.h"

#include "cause/jobs.h"
#include "cause/nearby.h"
#include "cause/wakers.h"

#define BEHIND_STEPS_MAX 32 /* so that a long queue behind many short jobs costs no more */
#define DELEGATIONS_MAX 8   /* nested, since threads can seem to wait for each other */

struct portion *walk_wait(struct walk *walk, struct reason reason, u64 end)
{
	u64 start = walk->time;
	struct portion *portion;

	walk->time = max(start, end);
	reason.is_handed_off = walk->is_handed_off;
	portion = explanation_add(walk->result, reason, walk->attribution, start, end);
	if (walk->is_handed_off)
		explanation_add_clue(
			walk->result, portion,
			(struct clue){ walk->handed_off_by, end - start, .is_nearby = true });
	return portion;
}

/*
 * A collector moves the objects that frames are read from, so some samples of a pause lack the
 * program's. The program stands still meanwhile, so any other sample of that pause will do.
 */
static const struct kept_stack *stack_of(const struct walk *walk, const struct worker *worker,
					 const struct activity *activity,
					 const struct entry *snapshot)
{
	u64 start, end;

	if (activity->part != PART_GC || !snapshot->stack || snapshot->stack->own ||
	    worker->id.is_goroutine ||
	    !pauses_next(walk->pauses, worker->id.pid, (u32)worker->id.number, snapshot->start,
			 &start, &end) ||
	    start > snapshot->start)
		return snapshot->stack;
	track_for_each(other, &worker->tracks[TRACK_SNAPSHOTS], start, end) {
		if (other->stack && other->stack->own)
			return other->stack;
	}
	return snapshot->stack;
}

/* A wait that is shorter than the period is seldom sampled, so one that is stands for more. */
static void add_clues(struct walk *walk, const struct portion *portion, const struct worker *worker,
		      const struct activity *activity, u64 start, u64 end)
{
	const struct entry *absence = activity->absence;
	u64 length = absence ? max(absence->end - absence->start, 1ULL) : SNAPSHOT_PERIOD;

	if (activity->snapshot) {
		u64 weight = (end - start) * max(SNAPSHOT_PERIOD / length, 1ULL);

		explanation_add_clue(
			walk->result, portion,
			(struct clue){ stack_of(walk, worker, activity, activity->snapshot),
				       weight });
		return;
	}
	track_for_each(snapshot, &worker->tracks[TRACK_SNAPSHOTS], start, absence ? start : end) {
		if (snapshot->snapshot == SNAPSHOT_RUNNING)
			explanation_add_clue(
				walk->result, portion,
				(struct clue){ stack_of(walk, worker, activity, snapshot),
					       SNAPSHOT_PERIOD });
	}
}

static void walk_activity(struct walk *walk, const struct worker *worker,
			  const struct activity *activity, struct reason reason, u64 end)
{
	u64 start = walk->time;

	walk->has_met_unknown |= activity->is_unknown;
	add_clues(walk, walk_wait(walk, reason, end), worker, activity, start,
		  min(end, activity->until));
}

/*
 * Where a thread waits for the interpreter's global lock says nothing; the cause is the thread that
 * holds it. Adds the time as @part behind that one.
 */
static void walk_behind_holder(struct walk *walk, const struct holder *holder, enum part part,
			       u64 end)
{
	walk_activity(walk, holder->worker, &holder->activity,
		      (struct reason){ holder->job, part, holder->job ? 0 : PART_CPU },
		      min(holder->until, end));
}

/* Each call counts once in its portion, and the stack of its write stands for all of its time. */
static void count_call(struct walk *walk, struct portion *portion, const struct worker *worker,
		       const struct entry *call)
{
	const struct entry *write = snapshot_of_write(worker, call);
	u64 length = min(call->call.answered_at, walk->time) - call->start;

	if (!portion || walk->counted_call == call)
		return;
	walk->counted_call = call;
	portion->calls++;
	if (write && (!write->stack || !write->stack->own || is_written_by_program(write->stack)))
		explanation_add_clue(walk->result, portion, (struct clue){ write->stack, length });
	if (call->call.is_by_library)
		walk_add_nearby(walk, portion, worker, call->job, WAIT_FOR_CALL, call->start);
}

/*
 * The first call from @call on that the worker waits for at @time or later. A worker that waits
 * for an answer can seem to wait for a CPU instead, if the server runs on that same one.
 */
static const struct entry *awaited_call(const struct worker *worker, const struct entry *call,
					u32 job, u64 time, u64 end)
{
	for (; call && call->start < end; call = track_next(&worker->tracks[TRACK_CALLS], call)) {
		if ((job == JOB_ANY || !call->job || call->job == job) &&
		    call->call.answered_at > time)
			return call;
	}
	return NULL;
}

static bool may_await_call(enum part part)
{
	return part == PART_CALL || part == PART_RUNQUEUE || part == PART_LOCK ||
	       part == PART_OTHER;
}

/* Which of a helper thread's calls it waited for is known only from the order of events. */
static void walk_helped(struct walk *walk, const struct worker *worker,
			const struct activity *activity, const struct entry *call, u64 end)
{
	enum attribution best = walk->attribution;
	u64 start = walk->time;
	struct portion *portion;

	walk->attribution = max(best, ATTRIBUTION_INFERRED);
	portion = walk_wait(walk, (struct reason){ call->label, PART_CALL }, end);
	walk->attribution = best;
	add_clues(walk, portion, worker, activity, start, end);
	count_call(walk, portion, worker, call);
}

static void walk_from_call(struct walk *walk, const struct worker *worker, u32 job,
			   const struct entry *call, u64 end);

void walk_delegated(struct walk *walk, const struct worker *delegate, u64 end)
{
	enum attribution best = walk->attribution;

	walk->attribution = max(best, ATTRIBUTION_INFERRED);
	walk->delegations++;
	walk_from_call(walk, delegate, JOB_ANY,
		       track_starting_from(&delegate->tracks[TRACK_CALLS], walk_start(walk)), end);
	walk->delegations--;
	walk->attribution = best;
}

/* One step, in which @worker has no call of its own under way. */
static void walk_without_call(struct walk *walk, const struct worker *worker,
			      const struct activity *activity, u64 end)
{
	const struct entry *helped = call_of_helper(walk, worker, activity);
	const struct worker *delegate =
		walk->delegations < DELEGATIONS_MAX ? delegate_of(walk, worker, activity) : NULL;
	const struct entry *last = walk->counted_call;
	struct holder holder = holder_of_global_lock(walk, worker, *activity);
	struct reason reason = { .part = activity->part };

	if (delegate) {
		walk_delegated(walk, delegate, end);
		return;
	}
	end = min(end, holder.until);
	if (holder.worker) {
		walk_behind_holder(walk, &holder, PART_LOCK, end);
		return;
	}
	if (helped && helped->start <= walk->time) {
		walk_helped(walk, worker, activity, helped, min(end, helped->call.answered_at));
		return;
	}
	if (helped)
		end = min(end, helped->start);
	if (activity->absence && (activity->part == PART_CALL || activity->part == PART_OTHER)) {
		/* The moment between an answer's arrival and the wake-up is still the call's. */
		if (last && last->end >= end)
			reason = (struct reason){ last->label, PART_CALL };
		else
			reason.label = activity->absence->label;
	}
	walk_activity(walk, worker, activity, reason, end);
}

static void walk_from_call(struct walk *walk, const struct worker *worker, u32 job,
			   const struct entry *call, u64 end)
{
	while (walk->time < end) {
		struct activity activity = activity_at(walk->pauses, worker, walk->time);
		u64 until = min(activity.until, end);
		bool is_calling;

		call = awaited_call(worker, call, job, walk->time, end);
		is_calling = call && call->start <= walk->time;
		if (call)
			until = min(until, is_calling ? call->call.answered_at : call->start);
		if (is_calling && may_await_call(activity.part)) {
			struct portion *portion;
			u64 start = walk->time;

			portion = walk_wait(walk, (struct reason){ call->label, PART_CALL }, until);
			add_clues(walk, portion, worker, &activity, start, until);
			count_call(walk, portion, worker, call);
		} else {
			walk_without_call(walk, worker, &activity, until);
		}
		/* A call counts even if it was answered before the worker had to wait. */
		if (call && call->call.answered_at <= walk->time)
			count_call(walk,
				   explanation_portion(
					   walk->result,
					   (struct reason){ call->label, PART_CALL,
							    .is_handed_off = walk->is_handed_off }),
				   worker, call);
	}
}

void walk_work(struct walk *walk, const struct worker *worker, u32 job, u64 end)
{
	walk_from_call(walk, worker, job,
		       track_starting_from(&worker->tracks[TRACK_CALLS], walk->time), end);
}

void walk_call(struct walk *walk, const struct worker *worker, const struct entry *call, u64 end)
{
	count_call(walk, walk_wait(walk, (struct reason){ call->label, PART_CALL }, end), worker,
		   call);
}

struct portion *walk_parked(struct walk *walk, const struct worker *goroutine, struct reason reason,
			    u64 end)
{
	struct activity activity = activity_at(walk->pauses, goroutine, walk->time);
	u64 start = walk->time;
	struct portion *portion = walk_wait(walk, reason, end);

	add_clues(walk, portion, goroutine, &activity, start, end);
	return portion;
}

void walk_parked_for_call(struct walk *walk, const struct worker *goroutine,
			  const struct entry *call, u64 end)
{
	count_call(walk,
		   walk_parked(walk, goroutine, (struct reason){ call->label, PART_CALL }, end),
		   goroutine, call);
}

static bool counts_as_queue(enum unclaimed unclaimed, enum part part)
{
	if (unclaimed == UNCLAIMED_WORK_IS_QUEUE)
		return part != PART_RUNQUEUE && part != PART_GC;
	return unclaimed == UNCLAIMED_IS_QUEUE;
}

void walk_behind(struct walk *walk, const struct worker *worker, enum unclaimed unclaimed, u64 end)
{
	enum attribution best = walk->attribution;
	u64 least = end > walk->time ? (end - walk->time) / BEHIND_STEPS_MAX : 0;
	/* A turn is recorded at its end, and a goroutine can be preempted before that. */
	const struct entry current = { worker->marked_at, ~0ULL, { jobs_current(worker) } };
	const struct entry *unfinished = worker->id.is_goroutine && current.label ? &current : NULL;

	while (walk->time < end) {
		const struct entry *turn =
			track_ending_after(&worker->tracks[TRACK_TURNS], walk->time) ?: unfinished;
		struct activity activity = activity_at(walk->pauses, worker, walk->time);
		struct reason reason = { .part = PART_QUEUE };
		bool is_claimed = turn && turn->start <= walk->time;

		if (turn)
			activity.until = min(activity.until, is_claimed ? turn->end : turn->start);
		walk->attribution = best;
		if (!is_claimed && counts_as_queue(unclaimed, activity.part)) {
			struct holder holder = holder_of_global_lock(walk, worker, activity);

			activity.until = holder.until;
			if (holder.worker) {
				walk_behind_holder(walk, &holder, PART_QUEUE, end);
				continue;
			}
		}
		if (is_claimed) {
			reason.label = turn->label;
			walk->attribution =
				worker->is_loop ? max(best, ATTRIBUTION_INFERRED) : best;
		} else if (counts_as_queue(unclaimed, activity.part)) {
			reason.instead = activity.part;
		} else {
			reason.part = activity.part;
			walk->attribution =
				unclaimed == UNCLAIMED_IS_SHARED ? ATTRIBUTION_SHARED : best;
		}
		/* After many steps, each short one stands for a longer time. */
		walk_activity(walk, worker, &activity, reason,
			      min(walk->steps++ < BEHIND_STEPS_MAX ?
					  activity.until :
					  max(activity.until, walk->time + least),
				  end));
	}
	walk->attribution = best;
}
