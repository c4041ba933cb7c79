// SPDX-License-Identifier: MIT
/* A job that resumes only to hand off more leaves no mark, so hand-offs are followed in a chain. */
#include "cause/handoffs.h"

#include "cause/nearby.h"
#include "util/clock.h"

#define ABSENCES_SEARCHED_MAX 256
#define MUTEX_WAIT_MAX (100 * NS_PER_US) /* for the mutex of the pool's queue */

/* A time during which the loop ran the job. */
struct window {
	u64 start, end;
	bool is_turn; /* it ran no other job that is known */
};

struct handoff {
	const struct worker *helper;
	u64 start, end;
};

/* The first poll of @loop that @helper, or anything if that is NULL, ended in [@start, @end]. */
static const struct entry *first_poll(const struct worker *loop, const struct worker *helper,
				      u64 start, u64 end)
{
	const struct track *absences = &loop->tracks[TRACK_ABSENCES];
	const struct entry *poll = track_ending_after(absences, start);

	for (int i = 0; poll && poll->absence.woken_at <= end && i < ABSENCES_SEARCHED_MAX; i++) {
		if (poll->is_poll && poll->absence.woken_at >= start &&
		    (!helper || poll->absence.waker == helper->id.number))
			return poll;
		poll = track_next(absences, poll);
	}
	return NULL;
}

static bool is_asleep(const struct worker *loop, u64 time)
{
	const struct entry *poll = track_ending_after(&loop->tracks[TRACK_ABSENCES], time);

	return poll && poll->is_poll && poll->start <= time && time < poll->absence.woken_at;
}

/* When @loop last woke before @time, or 0. */
static u64 awake_since(const struct worker *loop, u64 time)
{
	const struct entry *poll = last_poll(loop, 0, time);

	if (poll && poll->absence.woken_at > time)
		poll = last_poll(loop, 0, poll->start);
	return poll ? poll->absence.woken_at : 0;
}

/*
 * Since when @helper has been idle at @time, or 0 if it is not. A wait is recorded only at its end.
 * Until then, it is taken to have begun while the loop was last awake.
 */
static u64 idle_since(const struct worker *loop, const struct worker *helper, u64 time)
{
	const struct entry *wait = track_ending_after(&helper->tracks[TRACK_ABSENCES], time);
	const struct entry *seen = track_last(&helper->tracks[TRACK_SNAPSHOTS]);

	if (wait)
		return wait->start <= time && wait->part == PART_LOCK ? wait->start : 0;
	if (seen && seen->snapshot == SNAPSHOT_WAITING && seen->start >= helper->ran_at) {
		if (seen->part != PART_LOCK)
			return 0;
		time = min(time, seen->start);
	}
	return helper->ran_at <= time ? max(helper->ran_at, awake_since(loop, time)) : 0;
}

/*
 * When the work that followed @idle was done, or 0 if not by @limit. A loop that is awake needs no
 * waking, so then the helper just goes idle. In Python, that looks like a wait for the global lock.
 */
static u64 end_of_work(const struct worker *loop, const struct worker *helper,
		       const struct entry *idle, u64 limit)
{
	const struct entry *poll = first_poll(loop, helper, idle->end, limit);
	u64 end = poll ? poll->absence.woken_at : idle_since(loop, helper, limit);

	track_for_each(wait, &helper->tracks[TRACK_ABSENCES], idle->end,
		       loop->defers ? 0 :
		       end	    ?:
				      limit) {
		if (wait->part == PART_LOCK && !is_asleep(loop, wait->start))
			return wait->start;
		/* It lost its CPU between telling the loop and going idle. */
		if (wait->part == PART_LOCK && wait->absence.waker == loop->id.number)
			return max(idle->end, awake_since(loop, wait->start));
	}
	return poll || !is_asleep(loop, end) ? end : 0;
}

/*
 * If a timer wakes the loop first, a Python thread that computes just passes the global lock to it.
 * Returns when it last did so before @limit, or 0.
 */
static u64 end_of_computation(const struct worker *loop, const struct worker *helper, u64 limit)
{
	u64 woken_at = awake_since(loop, limit), end = 0;
	const struct entry *away = track_ending_after(&helper->tracks[TRACK_ABSENCES], woken_at);

	if (away && away->start <= woken_at && woken_at < away->absence.woken_at)
		return 0;
	track_for_each(wait, &loop->tracks[TRACK_ABSENCES], woken_at, limit) {
		if (wait->absence.waker == helper->id.number && wait->absence.woken_at <= limit)
			end = wait->absence.woken_at;
	}
	return end;
}

/* A Python thread that began to wait within @window waits for the global lock, and is not idle. */
static void find_in_helper(struct handoff *last, const struct worker *loop,
			   const struct worker *helper, struct window window, u64 limit)
{
	const struct track *absences = &helper->tracks[TRACK_ABSENCES];

	for (const struct entry *idle = track_ending_after(absences, window.start);
	     idle && idle->absence.woken_at <= window.end; idle = track_next(absences, idle)) {
		u64 end;

		/* The waker is not known of a wait that began before the run. */
		if ((idle->start && idle->absence.waker != loop->id.number) ||
		    idle->absence.woken_at < window.start ||
		    (loop->defers && idle->start >= window.start))
			continue;
		end = end_of_work(loop, helper, idle, limit);
		if (!end && loop->defers && window.is_turn)
			end = end_of_computation(loop, helper, limit);
		if (end > last->end)
			*last = (struct handoff){ helper, idle->absence.woken_at, end };
	}
}

/* Of the hand-offs in @window that were done by @limit, the one that took longest. */
static struct handoff find_handoff(const struct history *history, const struct worker *loop,
				   struct window window, u64 limit)
{
	struct handoff last = {};

	map_for_each(struct worker, helper, &history->workers) {
		if (helper->wakes_loop && helper->id.pid == loop->id.pid)
			find_in_helper(&last, loop, helper, window, limit);
	}
	return last;
}

/* The loop runs what follows a hand-off before it sleeps again. */
static struct window window_after(const struct worker *loop, u64 time, u64 limit)
{
	const struct entry *poll = first_poll(loop, NULL, time + 1, limit);

	return (struct window){ time, poll ? poll->start : limit };
}

static void begin_handoff(struct walk *walk, const struct worker *loop, u64 start, u64 end)
{
	walk->is_handed_off = true;
	walk->handed_off_by = nearby_stack(walk, loop, WAIT_FOR_THREAD, start, end);
}

/*
 * Another job's mark can cut a turn short. So if the turn has no hand-off, this takes one from the
 * rest of that pass of the loop, provided that the job resumed as soon as it was done.
 */
static struct handoff first_handoff(const struct walk *walk, const struct worker *loop,
				    struct window *window, u64 limit)
{
	struct handoff handoff = find_handoff(walk->history, loop, *window, limit);

	if (handoff.end > walk->time)
		return handoff;
	*window = (struct window){ window->start, window_after(loop, walk->time, limit).end };
	handoff = find_handoff(walk->history, loop, *window, limit);
	return window_after(loop, handoff.end, limit).end == limit ? handoff : (struct handoff){};
}

void walk_handoffs(struct walk *walk, const struct worker *loop, u32 job, u64 end, u64 limit)
{
	const struct entry *turn;
	struct handoff handoff;
	struct window window;

	if (!loop->has_helpers)
		return;
	turn = turn_before(loop, job, walk->time);
	window = (struct window){ turn ? turn->start : walk->time, turn ? turn->end : walk->time,
				  turn };
	handoff = first_handoff(walk, loop, &window, limit);
	while (handoff.end > walk->time && handoff.start < end) {
		walk_behind(walk, loop, UNCLAIMED_IS_SHARED, handoff.start);
		begin_handoff(walk, loop, window.start, handoff.start);
		walk_delegated(walk, handoff.helper, handoff.end);
		walk->is_handed_off = false;
		walk->has_handed_off = true;
		window = window_after(loop, handoff.end, end);
		handoff = find_handoff(walk->history, loop, window, limit);
	}
}

bool may_await_helper(const struct walk *walk, const struct worker *loop, u64 end)
{
	track_for_each(poll, &loop->tracks[TRACK_ABSENCES], walk->time,
		       walk->has_handed_off ? end : 0) {
		if (poll->is_poll && poll->absence.waker)
			return true;
	}
	return false;
}

/* The last wait for work from which @loop woke @helper between @start and @end, or NULL. */
static const struct entry *last_idle(const struct worker *loop, const struct worker *helper,
				     u64 start, u64 end)
{
	const struct track *absences = &helper->tracks[TRACK_ABSENCES];
	const struct entry *last = NULL;

	for (const struct entry *wait = track_ending_after(absences, start);
	     wait && wait->absence.woken_at < end; wait = track_next(absences, wait)) {
		if (wait->part == PART_LOCK && wait->absence.waker == loop->id.number &&
		    wait->absence.woken_at > wait->start + MUTEX_WAIT_MAX)
			last = wait;
	}
	return last;
}

bool is_waker_busy(const struct walk *walk, const struct worker *loop, const struct entry *poll)
{
	const struct worker *helper = history_neighbour(walk->history, loop, poll->absence.waker);

	return helper && !last_idle(loop, helper, walk->time, poll->absence.woken_at);
}

void walk_queued_handoff(struct walk *walk, const struct worker *loop, u32 job,
			 const struct entry *poll, u64 end)
{
	const struct worker *helper = history_neighbour(walk->history, loop, poll->absence.waker);
	const struct entry *turn = turn_before(loop, job, walk->time), *earlier, *idle;

	if (!helper)
		return;
	begin_handoff(walk, loop, turn ? turn->start : 0, turn ? turn->end : 0);
	idle = last_idle(loop, helper, walk->time, end);
	if (idle)
		walk_wait(walk, (struct reason){ .part = PART_OTHER }, idle->absence.woken_at);
	/* Until the helper had finished its earlier work, the job was waiting for the pool. */
	while ((earlier = first_poll(loop, helper, walk->time + 1, poll->start)))
		walk_wait(walk, (struct reason){ .part = PART_LOCK }, earlier->absence.woken_at);
	walk_delegated(walk, helper, end);
	walk->is_handed_off = false;
}
