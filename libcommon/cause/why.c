// SPDX-License-Identifier: MIT
/* Turns the records of bpf/sched/switches.bpf.c, and sampled stacks, into history. */
#include "cause/why.h"

#include "cause/explain.h"
#include "cause/go_history.h"
#include "cause/habits.h"
#include "cause/own.h"
#include "cause/verdict.h"
#include "cause/waits.h"
#include "stack/timer.h"
#include "trace/process.h"
#include "trace/producer.h"
#include "util/clock.h"

#include "bpf/sched/switches.h"
#include "switches.skel.h"

struct why {
	struct producer producer;
	struct switches_bpf *bpf;
	struct history history;
	struct jobs jobs;
	struct stack_sink others;
	struct timer *timer;
	pid_t dense_tid; /* a thread whose waits need dense samples, since the last tick */
	u64 started_at;
	u64 incomplete; /* operations of the run with time that was outside the history */
};

static void on_off_cpu(void *context, const struct record *record, size_t size,
		       const struct site *site __maybe_unused)
{
	const struct off_cpu *off = (const struct off_cpu *)record;
	const struct origin *origin = &record->origin;
	struct why *why = context;
	struct worker *worker = history_running(&why->history, origin), *waker;
	u64 woken_at = min(max(off->woken_at ?: origin->time, off->left_at), origin->time);

	if (!worker)
		return;
	if (worker->id.is_goroutine) {
		go_history_add_off_cpu(&why->history, worker, off, size, woken_at);
		return;
	}
	history_add(&why->history, worker, TRACK_ABSENCES,
		    (struct entry){ off->left_at,
				    origin->time,
				    { size == sizeof(*off) ? label_of_peer(&off->peer) : NULL },
				    .absence = { woken_at, off->waker, off->timeout_ms },
				    .part = off->part,
				    .is_woken_by_child = off->is_woken_by_child,
				    .is_poll = off->is_poll &&
					       jobs_note_poll(worker, off->left_at, origin->time,
							      off->timeout_ms) });
	worker->ran_at = max(worker->ran_at, origin->time);
	worker->has_exited = false;
	waker = history_neighbour(&why->history, worker, off->waker);
	if (!waker)
		return;
	/* If the waker then goes idle, no record of its own says that it ran until now. */
	waker->ran_at = max(waker->ran_at, off->woken_at);
	if (off->is_poll)
		waker->wakes_loop = worker->has_helpers = true;
}

static void add_snapshot(struct why *why, struct worker *worker, const struct stack *stack,
			 struct entry snapshot)
{
	if (!worker)
		return;
	if (worker->id.is_goroutine)
		go_history_correct(worker, &snapshot);
	snapshot.stack = stack_keep(stack);
	snapshot.end = snapshot.start;
	history_add(&why->history, worker, TRACK_SNAPSHOTS, snapshot);
	habits_note_stack(worker, stack);
	if (snapshot.snapshot != SNAPSHOT_WAITING)
		worker->ran_at = max(worker->ran_at, snapshot.start);
}

static void on_wait(void *context, const struct wait *wait)
{
	const struct origin *origin = &wait->origin;
	struct why *why = context;
	struct worker *worker =
		wait->goroutine ? history_touch(&why->history,
						goroutine_id(origin->pid, wait->goroutine_at)) :
				  history_running(&why->history, origin);

	if (worker && !wait->goroutine)
		habits_note_wait(&why->history, worker, wait->stack);
	add_snapshot(
		why, worker, wait->stack,
		(struct entry){ origin->time, .snapshot = SNAPSHOT_WAITING, .part = wait->part });
}

static void on_stack(void *context, const struct origin *origin, const struct stack *stack)
{
	struct why *why = context;
	enum snapshot_kind kind = stack->is_timed ? SNAPSHOT_RUNNING : SNAPSHOT_WRITING;

	if (stack->is_dense && !own_frame(stack))
		return;
	add_snapshot(why, history_running(&why->history, origin), stack,
		     (struct entry){ origin->time,
				     .snapshot = stack->is_dense ? SNAPSHOT_DENSE : kind });
	if (!stack->is_timed && why->others.take)
		why->others.take(why->others.context, origin, stack);
}

static void forget(void *context, struct process *process)
{
	map_for_each(struct worker, worker, &((struct why *)context)->history.workers)
		worker->has_exited |= worker->id.pid == (u32)process->pid;
}

static int start(void *context)
{
	struct why *why = context;

	why->started_at = why->history.known_since = clock_now();
	map_for_each(struct worker, worker, &why->history.workers)
		worker->known_since = why->started_at;
	return 0;
}

static int tick(void *context, u64 horizon __maybe_unused)
{
	struct why *why = context;

	history_trim(&why->history);
	if (why->dense_tid)
		timer_burst(why->timer, why->dense_tid);
	why->dense_tid = 0;
	return 0;
}

static int report(void *context, const struct period *period)
{
	const struct why *why = context;

	if (why->bpf->bss->has_missed_threads)
		log_warn_once(
			"over %d threads are traced, so the waits of some count as cpu; trace fewer processes",
			SWITCHED_THREADS_MAX);
	if (period->is_last && why->incomplete)
		log_warn(
			"%llu operation%s outlasted the %d MB of history, so some time counts as other; trace fewer processes",
			why->incomplete, plural(why->incomplete), HISTORY_BYTES_MAX >> 20);
	return 0;
}

static void free_why(void *context)
{
	struct why *why = context;

	jobs_free(&why->jobs);
	history_free(&why->history);
}

static void *open_skeleton(void *context)
{
	struct why *why = context;

	return why->bpf = switches_bpf__open_opts(producer_core_options(&why->producer));
}

struct why *why_new(struct session *session, struct stack_sink others)
{
	static const struct producer_type scheduler = { "the scheduler", .open = open_skeleton };
	static const struct consumer_type type = { .record = on_off_cpu,
						   .forget = forget,
						   .start = start,
						   .tick = tick,
						   .report = report,
						   .free = free_why };
	struct why *why = consumer_new(session, &type, sizeof(*why));

	if (!why)
		return NULL;
	*why = (struct why){ { &scheduler, why, .needs_no_site = true, .is_internal = true },
			     .jobs = { &why->history },
			     .others = others };
	producer_add(session, &why->producer);
	waits_sample(session, SNAPSHOT_FREQUENCY, STACK_DEPTH_DEFAULT,
		     (struct wait_sink){ .begun = on_wait, .context = why },
		     (struct stack_sink){ on_stack, why });
	go_history_follow(session, &why->history);
	why->timer = timer_sample(session, SNAPSHOT_FREQUENCY);
	return why;
}

struct jobs *why_jobs(struct why *why)
{
	return why ? &why->jobs : NULL;
}

struct whereabouts why_locate(struct why *why, const struct operation *operation,
			      enum opening opening)
{
	u32 pid = operation->origin.pid;

	if (opening == SEEN_OPENING)
		return whereabouts_of(&why->history, operation);
	return opening == LIES_UNREAD ? whereabouts_of_unread(&why->history, pid) :
					whereabouts_of_earlier(&why->history, pid);
}

struct explanation *why_explain(struct why *why, const struct pauses *pauses,
				const struct operation *operation)
{
	struct explanation *explanation;
	bool is_whole = true;

	if (operation->outcome == OUTCOME_OPEN ||
	    operation_elapsed(operation, operation->end).kind != VALUE_DURATION)
		return NULL;
	explanation = explain(&why->history, pauses, operation, &is_whole);
	why->incomplete += !is_whole && operation->start >= why->started_at &&
			   !history_is_opaque(&why->history, operation->origin.pid);
	if (explanation && explanation->sampled_thread.number &&
	    explanation->latency >= FAST_MEDIAN_MS * NS_PER_MS)
		why->dense_tid = (pid_t)explanation->sampled_thread.number;
	return explanation;
}
