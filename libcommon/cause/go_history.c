// SPDX-License-Identifier: MIT
/*
 * Turns the records of bpf/sched/goroutines.bpf.c into entries. A goroutine's absence is added as
 * it begins, and is completed when the goroutine is woken and when it runs.
 */
#include "cause/go_history.h"

#include "runtime/go/scheduler.h"

#include "bpf/sched/goroutines.h"
#include "goroutines.skel.h"

struct follower {
	struct producer producer;
	struct history *history;
};

static struct entry *open_entry(const struct worker *worker, enum track_kind kind)
{
	struct entry *last = track_last(&worker->tracks[kind]);

	return last && last->end == ~0ULL ? last : NULL;
}

/* Returns the goroutine's absence, which is NULL if memory runs out. It takes over @label. */
static struct entry *begin_absence(struct history *history, struct worker *goroutine, u64 time,
				   enum part part, const struct label *label)
{
	struct entry *unfinished = open_entry(goroutine, TRACK_ABSENCES);

	/* A probe fires again if its function has to grow the stack or to yield first. */
	if (unfinished)
		unfinished->end = unfinished->absence.woken_at = time;
	history_add(history, goroutine, TRACK_ABSENCES,
		    (struct entry){ time,
				    ~0ULL,
				    { label },
				    .absence = { .woken_at = part == PART_RUNQUEUE ? time : ~0ULL },
				    .part = part });
	goroutine->ran_at = max(goroutine->ran_at, time);
	return open_entry(goroutine, TRACK_ABSENCES);
}

/* The absence that is going on. If its start was missed, nothing is known since the last run. */
static struct entry *current_absence(struct history *history, struct worker *goroutine)
{
	return open_entry(goroutine, TRACK_ABSENCES) ?:
		       begin_absence(history, goroutine, goroutine->ran_at, PART_OTHER, NULL);
}

static void end_absence(struct history *history, struct worker *goroutine,
			const struct origin *origin)
{
	struct entry *absence = current_absence(history, goroutine);

	if (absence) {
		absence->end = origin->time;
		absence->absence.woken_at = min(absence->absence.woken_at, origin->time);
		absence->absence.resumed_by = origin->tid;
	}
	goroutine->ran_at = max(goroutine->ran_at, origin->time);
	goroutine->has_exited = false;
}

static void end_run(struct worker *thread, u64 time)
{
	struct entry *run = open_entry(thread, TRACK_RUNS);

	if (run)
		run->end = time;
}

static void on_run(struct history *history, struct worker *thread, struct worker *goroutine,
		   const struct origin *origin)
{
	end_run(thread, origin->time);
	history_add(history, thread, TRACK_RUNS,
		    (struct entry){ origin->time, ~0ULL, .goroutine = goroutine->id.number });
	end_absence(history, goroutine, origin);
}

static struct entry *on_leave(struct history *history, struct worker *thread,
			      struct worker *goroutine, u64 time, enum part part,
			      const struct label *label)
{
	end_run(thread, time);
	return begin_absence(history, goroutine, time, part, label);
}

static void on_park(struct history *history, struct worker *thread, struct worker *goroutine,
		    const struct goroutine_event *event, size_t size)
{
	struct entry *absence =
		on_leave(history, thread, goroutine, event->record.origin.time, event->part,
			 size == sizeof(*event) ? label_of_peer(&event->peer) : NULL);

	if (absence)
		absence->awaits_channel = event->awaits_channel;
}

static void on_exit_of(struct history *history, struct worker *thread, struct worker *goroutine,
		       u64 time)
{
	struct worker *process = history_touch(history, thread_id(thread->id.pid, thread->id.pid));

	on_leave(history, thread, goroutine, time, PART_OTHER, NULL);
	if (process && goroutine->creator && !goroutine->has_exited)
		history_add(history, process, TRACK_LIVES,
			    (struct entry){ time, time,
					    .life = { goroutine->id.number, goroutine->creator,
						      goroutine->born_at } });
	goroutine->has_exited = true;
}

/* One that was parked before the run has a snapshot from the first sweep. */
static bool is_new(const struct worker *goroutine)
{
	return goroutine->has_exited ||
	       (!goroutine->ran_at && !goroutine->tracks[TRACK_SNAPSHOTS].entries.len);
}

/* @waker is the thread itself if Go's scheduler does this, as it does for a timer. */
static void on_ready(struct history *history, const struct worker *waker, struct worker *goroutine,
		     u64 time)
{
	u64 waker_number = waker->id.is_goroutine ? waker->id.number : 0;
	bool is_created = is_new(goroutine);
	struct entry *absence = current_absence(history, goroutine);

	/* The scheduler also moves ready goroutines from one queue to another. */
	if (!absence || absence->absence.woken_at != ~0ULL)
		return;
	if (is_created) {
		goroutine->creator = waker_number;
		goroutine->born_at = time;
	}
	absence->absence.woken_at = time;
	absence->absence.waker = waker_number;
	if (waker->creator == goroutine->id.number)
		absence->waker_kin = KIN_CHILD;
	else if (waker->creator && waker->creator == goroutine->creator)
		absence->waker_kin = KIN_SIBLING;
	if (absence->awaits_channel && !waker_number)
		absence->part = PART_SLEEP;
}

/* An assist is kept as an absence, because the goroutine's own work stands still. */
static void on_assist(struct history *history, const struct record *record)
{
	struct worker *goroutine = history_running(history, &record->origin);

	if (!goroutine || !goroutine->id.is_goroutine)
		return;
	if (record->kind == GOROUTINE_ASSISTS)
		begin_absence(history, goroutine, record->origin.time, PART_GC, NULL);
	else if (open_entry(goroutine, TRACK_ABSENCES))
		end_absence(history, goroutine, &record->origin);
}

static void on_change(struct history *history, struct worker *thread, struct worker *goroutine,
		      const struct goroutine_event *event, size_t size)
{
	const struct origin *origin = &event->record.origin;
	const struct worker *waker;

	switch (event->record.kind) {
	case GOROUTINE_RUNS:
		on_run(history, thread, goroutine, origin);
		break;
	case GOROUTINE_PARKS:
		on_park(history, thread, goroutine, event, size);
		break;
	case GOROUTINE_YIELDS:
		on_leave(history, thread, goroutine, origin->time, PART_RUNQUEUE, NULL);
		break;
	case GOROUTINE_SUSPENDED:
		on_leave(history, thread, goroutine, origin->time, PART_GC, NULL);
		break;
	case GOROUTINE_EXITS:
		on_exit_of(history, thread, goroutine, origin->time);
		break;
	default:
		waker = history_worker_at(history, thread, origin->time);
		/* One that hands over a mutex puts itself in the queue. */
		if (waker == goroutine)
			on_leave(history, thread, goroutine, origin->time, PART_RUNQUEUE, NULL);
		else if (waker)
			on_ready(history, waker, goroutine, origin->time);
	}
}

static void on_record(void *context, const struct record *record, size_t size,
		      const struct site *site __maybe_unused)
{
	const struct goroutine_event *event = (const struct goroutine_event *)record;
	struct history *history = ((struct follower *)context)->history;
	const struct origin *origin = &record->origin;
	struct worker *thread, *goroutine;

	if (record->kind == GOROUTINE_ASSISTS || record->kind == GOROUTINE_ASSISTED) {
		on_assist(history, record);
		return;
	}
	thread = history_touch(history, thread_id(origin->pid, origin->tid));
	goroutine = history_touch(history, goroutine_id(origin->pid, event->goroutine));
	if (thread && goroutine)
		on_change(history, thread, goroutine, event, size);
}

void go_history_add_off_cpu(struct history *history, struct worker *goroutine,
			    const struct off_cpu *off, size_t size, u64 woken_at)
{
	const struct origin *origin = &off->record.origin;
	u64 start = max(off->left_at, goroutine->ran_at);

	if (open_entry(goroutine, TRACK_ABSENCES) || start >= origin->time)
		return;
	history_add(history, goroutine, TRACK_ABSENCES,
		    (struct entry){ start,
				    origin->time,
				    { size == sizeof(*off) ? label_of_peer(&off->peer) : NULL },
				    .absence = { max(woken_at, start), .resumed_by = origin->tid },
				    .part = off->part });
	goroutine->ran_at = origin->time;
}

void go_history_correct(const struct worker *goroutine, struct entry *snapshot)
{
	const struct entry *absence = open_entry(goroutine, TRACK_ABSENCES);

	if (!absence || absence->part == PART_OTHER || absence->start > snapshot->start)
		return;
	snapshot->snapshot = SNAPSHOT_WAITING;
	snapshot->part = absence->absence.woken_at == ~0ULL ? absence->part : PART_RUNQUEUE;
}

void go_history_note_answer(struct history *history, struct entry call, struct trail *trail,
			    const struct origin *read)
{
	struct worker *reader = history_running(history, read);
	const struct worker *writer = history_find(history, trail->first);
	const struct track *idles = &writer->tracks[TRACK_ABSENCES];
	const struct entry *idle = track_previous(idles, track_starting_from(idles, call.start));
	struct entry *wait;

	if (!reader || !reader->id.is_goroutine)
		return;
	trail->last = reader->id;
	wait = track_ending_after(&reader->tracks[TRACK_ABSENCES], call.call.answered_at);
	/* Go polls the network only when it has time to, so the arrival says when a wait ended. */
	if (wait && wait->part == PART_CALL && wait->start < call.call.answered_at)
		wait->absence.woken_at = min(wait->absence.woken_at, call.call.answered_at);
	if (reader == writer)
		return;
	/* For whoever wanted it, the call began as it was handed to the writer. */
	if (idle && idle->awaits_channel && !writer->job_count)
		call.start = min(call.start, idle->absence.woken_at);
	call.job = 0;
	call.call.is_of_other_writer = true;
	intern_hold(call.label);
	history_add(history, reader, TRACK_CALLS, call);
}

static void forget(void *context, struct process *process)
{
	history_set_opaque(((struct follower *)context)->history, process->pid, false);
}

static void on_mapped(void *context, struct process *process)
{
	bool is_unknown = go_scheduler_is_unknown(process);

	history_set_opaque(((struct follower *)context)->history, process->pid, is_unknown);
	if (is_unknown)
		log_warn_once(
			"the goroutines of process %d cannot be followed, so its time counts as other; build it with Go 1.18 to 1.26",
			process->pid);
}

static void *open_skeleton(void *context __maybe_unused)
{
	return goroutines_bpf__open();
}

static int pick(void *context, struct binary *binary)
{
	return go_scheduler_pick(&((struct follower *)context)->producer, binary);
}

void go_history_follow(struct session *session, struct history *history)
{
	static const struct producer_type scheduler = { "Go's scheduler", open_skeleton,
							.pick = pick };
	static const struct consumer_type type = { on_record, .mapped = on_mapped,
						   .forget = forget };
	struct follower *follower = consumer_new(session, &type, sizeof(*follower));

	if (!follower)
		return;
	*follower = (struct follower){ { &scheduler, follower, .is_internal = true }, history };
	producer_add(session, &follower->producer);
}
