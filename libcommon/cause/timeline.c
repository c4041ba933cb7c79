// SPDX-License-Identifier: MIT
/* The overlap of each operation with the pauses of its thread and process. */
#include "cause/timeline.h"

#include "cause/delay.h"
#include "cause/pauses.h"
#include "trace/process.h"
#include "util/clock.h"

#define WAITING_MAX 8192
#define MARGIN (10 * NS_PER_MS) /* for a record that has its time, but is not in the ring yet */

struct timeline {
	struct session *session;
	struct sink next;
	struct delay delay;
	struct gc *gc;
	struct why *why;
	bool shows_pauses;
	struct pauses pauses;
	u64 dropped; /* records, when we last looked */
};

/* Unknown where a pause could have gone unseen. */
static struct value time_paused(struct timeline *timeline, const struct operation *operation)
{
	struct value latency = operation_elapsed(operation, operation->end);
	const struct origin *origin = &operation->origin;
	u64 paused, since;

	/* Any dropped record may have been a pause's. */
	if (session_dropped(timeline->session) != timeline->dropped) {
		timeline->dropped = session_dropped(timeline->session);
		timeline->pauses.known_since = clock_now();
	}
	if (latency.kind == VALUE_UNKNOWN || !gc_watches(timeline->gc, (pid_t)origin->pid) ||
	    !pauses_within(&timeline->pauses, origin, operation->start, operation->end, &paused))
		return value_unknown();
	since = gc_paused_since(timeline->gc, origin);
	if (since && since < operation->end)
		paused += operation->end - max(since, operation->start);
	/* The pauses of two runtimes in one process can overlap. */
	return value_duration(min(paused, latency.number));
}

static void release(void *context, struct operation *operation)
{
	struct timeline *timeline = context;

	if (timeline->shows_pauses)
		operation->paused = time_paused(timeline, operation);
	if (timeline->why && operation->type->is_explained)
		operation->explanation = why_explain(timeline->why, &timeline->pauses, operation);
	sink_send(&timeline->next, operation);
	explanation_release(operation->explanation);
}

void timeline_take(void *timeline, const struct operation *operation)
{
	delay_add(&((struct timeline *)timeline)->delay, operation);
}

/* A pause that never ended holds up everything after its start, but has no length to show. */
static void take_pause(void *context, const struct operation *operation)
{
	struct timeline *timeline = context;
	const struct origin *origin = &operation->origin;
	bool stops_one_thread = ((const struct pause *)operation)->stops_one_thread;

	pauses_add(&timeline->pauses, origin->pid, stops_one_thread ? origin->tid : 0,
		   operation->start, operation->end ?: clock_now());
	if (operation->outcome != OUTCOME_COMPLETE || !timeline->shows_pauses)
		return;
	pause_count((const struct pause *)operation);
	timeline_take(timeline, operation);
}

static void forget(void *context, struct process *process)
{
	struct timeline *timeline = context;

	if (gc_watches(timeline->gc, process->pid))
		delay_release_until(&timeline->delay, ~0ULL);
	pauses_forget(&timeline->pauses, process->pid);
}

static int tick(void *context, u64 horizon)
{
	delay_release_until(&((struct timeline *)context)->delay, horizon - MARGIN);
	return 0;
}

static int finish(void *context)
{
	struct timeline *timeline = context;

	delay_release_until(&timeline->delay, ~0ULL);
	pauses_free(&timeline->pauses);
	return 0;
}

struct timeline *timeline_new(struct session *session, struct sink next, bool shows_pauses,
			      struct why *why)
{
	static const struct consumer_type type = { .forget = forget,
						   .tick = tick,
						   .finish = finish };
	struct timeline *timeline = consumer_new(session, &type, sizeof(*timeline));

	if (!timeline)
		return NULL;
	*timeline = (struct timeline){
		session, next, { WAITING_MAX, release, timeline }, .why = why, shows_pauses
	};
	timeline->gc = gc_new(session, (struct sink){ take_pause, timeline }, !shows_pauses);
	return timeline;
}

int timeline_check_found(const struct timeline *timeline)
{
	return gc_check_found(timeline->gc);
}
