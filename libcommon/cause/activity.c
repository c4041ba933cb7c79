// SPDX-License-Identifier: MIT
/* The scheduler gives the part of a wait by its system call. A stack may know better. */
#include "cause/activity.h"

#include "cause/part.h"

#define POLLS_SEARCHED_MAX 256
#define LIKE_WAITS_SEARCHED 8 /* snapshots, in each direction */

static const struct entry *waiting_snapshot(const struct worker *worker, u64 start, u64 end)
{
	track_for_each(snapshot, &worker->tracks[TRACK_SNAPSHOTS], start, end) {
		if (snapshot->snapshot == SNAPSHOT_WAITING)
			return snapshot;
	}
	return NULL;
}

enum part snapshot_refine(const struct entry *snapshot, enum part part)
{
	struct stack stack;

	if (!snapshot || !snapshot->stack)
		return part;
	stack = stack_of_kept(snapshot->stack);
	return part_refine(part, &stack);
}

static bool is_of_like_wait(const struct worker *worker, const struct entry *snapshot,
			    const struct entry *absence)
{
	const struct entry *other =
		snapshot && snapshot->snapshot == SNAPSHOT_WAITING ?
			track_ending_after(&worker->tracks[TRACK_ABSENCES], snapshot->start) :
			NULL;

	return other && other->start <= snapshot->start && other->part == absence->part &&
	       !other->absence.waker == !absence->absence.waker;
}

/*
 * Most short waits have no snapshot, though only a stack tells the JVM's sleeps from its locks.
 * This finds that of the nearest wait with the same system call's part, that also timed out or was
 * woken.
 */
static const struct entry *snapshot_of_like_wait(const struct worker *worker,
						 const struct entry *absence)
{
	const struct track *snapshots = &worker->tracks[TRACK_SNAPSHOTS];
	const struct entry *after = track_starting_from(snapshots, absence->start);
	const struct entry *before = track_previous(snapshots, after);

	for (int i = 0; i < LIKE_WAITS_SEARCHED; i++) {
		if (is_of_like_wait(worker, before, absence))
			return before;
		if (is_of_like_wait(worker, after, absence))
			return after;
		before = before ? track_previous(snapshots, before) : NULL;
		after = after ? track_next(snapshots, after) : NULL;
	}
	return NULL;
}

/* An absence is recorded at its end, so only a snapshot shows the one that is still going on. */
static struct activity activity_since_last_run(const struct worker *worker, u64 time)
{
	const struct entry *last = track_last(&worker->tracks[TRACK_SNAPSHOTS]);

	if (!last || last->snapshot != SNAPSHOT_WAITING || last->start < worker->ran_at)
		return (struct activity){ PART_CPU, ~0ULL };
	if (time < last->start)
		return (struct activity){ PART_OTHER, last->start };
	return (struct activity){ snapshot_refine(last, last->part), ~0ULL, .snapshot = last };
}

static struct activity scheduled_at(const struct worker *worker, u64 time)
{
	const struct entry *absence = track_ending_after(&worker->tracks[TRACK_ABSENCES], time);
	const struct entry *snapshot;
	enum part part;

	if (time < worker->known_since)
		return (struct activity){ PART_OTHER, worker->known_since, .is_unknown = true };
	if (!absence && time >= worker->ran_at)
		return activity_since_last_run(worker, time);
	if (!absence || absence->start > time)
		return (struct activity){ PART_CPU, absence ? absence->start : worker->ran_at };
	snapshot = waiting_snapshot(worker, absence->start, absence->end);
	if (time >= absence->absence.woken_at)
		return (struct activity){ PART_RUNQUEUE, absence->end, absence, snapshot };
	/* The scheduler did not see the start of one from before the run. */
	part = !absence->start && snapshot ? snapshot->part : absence->part;
	if (snapshot)
		part = snapshot_refine(snapshot, part);
	else if ((part == PART_LOCK || part == PART_OTHER) && !absence->is_poll &&
		 !worker->id.is_goroutine)
		part = snapshot_refine(snapshot_of_like_wait(worker, absence), part);
	return (struct activity){ part, absence->absence.woken_at, absence, snapshot };
}

/* A pause holds up a worker that runs, wants to, or is parked for it, but not one that sleeps. */
struct activity activity_at(const struct pauses *pauses, const struct worker *worker, u64 time)
{
	struct activity activity = scheduled_at(worker, time);
	u32 tid = worker->id.is_goroutine ? 0 : (u32)worker->id.number;
	u64 start, end;

	if ((activity.part != PART_CPU && activity.part != PART_RUNQUEUE &&
	     activity.part != PART_LOCK) ||
	    !pauses_next(pauses, worker->id.pid, tid, time, &start, &end))
		return activity;
	if (start <= time)
		activity.part = PART_GC;
	activity.until = min(activity.until, start <= time ? end : start);
	return activity;
}

const struct entry *snapshot_of_write(const struct worker *worker, const struct entry *call)
{
	u64 time = call->call.sent_at;

	track_for_each(snapshot, &worker->tracks[TRACK_SNAPSHOTS], time, time + 1) {
		if (snapshot->snapshot == SNAPSHOT_WRITING)
			return snapshot;
	}
	return NULL;
}

const struct entry *last_poll(const struct worker *worker, u64 start, u64 end)
{
	const struct track *absences = &worker->tracks[TRACK_ABSENCES];
	const struct entry *absence = track_previous(absences, track_starting_from(absences, end));

	for (int i = 0; absence && absence->end > start && i < POLLS_SEARCHED_MAX; i++) {
		if (absence->is_poll)
			return absence;
		absence = track_previous(absences, absence);
	}
	return NULL;
}
