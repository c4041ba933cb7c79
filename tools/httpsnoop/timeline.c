// SPDX-License-Identifier: MIT
#include "timeline.h"

#include "pauses.h"
#include "report/totals.h"
#include "run/tool.h"
#include "trace/session.h"
#include "util/clock.h"

#define WAITING_MAX 8192
#define MARGIN (10 * NS_PER_MS) /* for a record that has its time, but is not in the ring yet */

struct waiting {
	struct waiting *next;
	struct moment moment;
	struct exchange *copy;
};

void (*timeline_on_moment)(const struct moment *moment);

static struct pauses pauses;
static struct waiting *oldest, *newest;
static size_t waiting_count;
static bool moments_wait;

static void release_oldest(void)
{
	struct waiting *waiting = oldest;

	oldest = waiting->next;
	waiting_count--;
	timeline_on_moment(&waiting->moment);
	exchange_free(waiting->copy);
	free(waiting);
}

/* Nothing tells what a lost record was, so it may have been a pause's. */
static void note_losses(void)
{
	static u64 lost;

	session_update_totals();
	if (totals.lost != lost)
		pauses.known_since = clock_now();
	lost = totals.lost;
}

static void release_until(u64 time)
{
	note_losses();
	while (oldest && oldest->moment.origin.time <= time)
		release_oldest();
}

void timeline_add(const struct moment *moment)
{
	struct waiting *waiting;

	if (!moments_wait) {
		timeline_on_moment(moment);
		return;
	}
	waiting = calloc(1, sizeof(*waiting));
	if (!waiting || (moment->exchange && !(waiting->copy = exchange_copy(moment->exchange)))) {
		free(waiting);
		totals.lost++;
		return;
	}
	waiting->moment = *moment;
	waiting->moment.exchange = waiting->copy;
	*(oldest ? &newest->next : &oldest) = waiting;
	newest = waiting;
	if (++waiting_count > WAITING_MAX) {
		note_losses();
		release_oldest();
	}
}

static void on_pause(const struct pause *pause)
{
	pauses_add(&pauses, pause);
	timeline_add(
		&(struct moment){ .kind = MOMENT_PAUSE, .origin = pause->origin, .pause = *pause });
}

void timeline_follow_pauses(void)
{
	gc_on_pause = on_pause;
	moments_wait = true;
}

struct value timeline_paused(const struct exchange *exchange)
{
	const struct origin *origin = &exchange->origin;
	u64 latency, paused, since;

	if (!exchange_elapsed(exchange, exchange->end, &latency) ||
	    !process_has_site((pid_t)origin->pid, &gc_source, 0) ||
	    !pauses_within(&pauses, origin, exchange->start, exchange->end, &paused))
		return value_unknown();
	since = gc_paused_since(origin);
	if (since && since < exchange->end)
		paused += exchange->end - max(since, exchange->start);
	/* The pauses of two runtimes in one process can overlap. */
	return value_duration(min(paused, latency));
}

static int tick(u64 horizon)
{
	release_until(horizon - MARGIN);
	return 0;
}

static void forget(pid_t pid)
{
	if (process_has_site(pid, &gc_source, 0))
		release_until(~0ULL);
	pauses_forget(&pauses, pid);
}

static int finish(void)
{
	release_until(~0ULL);
	moments_wait = false;
	return 0;
}

static void stop(void)
{
	pauses_free(&pauses);
}

struct source timeline_source = {
	.name = "timeline",
	.tick = tick,
	.forget = forget,
	.finish = finish,
	.stop = stop,
};
