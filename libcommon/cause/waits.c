// SPDX-License-Identifier: MIT
/* Joins the sightings of bpf/sched/waits.bpf.c to their stacks, and adds them up into waits. */
#include "cause/waits.h"

#include <bpf/bpf.h>

#include "cause/sweeper.h"
#include "report/totals.h"
#include "runtime/go/goroutines.h"
#include "runtime/stacks.h"
#include "trace/producer.h"
#include "util/clock.h"

#include "waits.skel.h"

/* A starting Go process is searched after 1, 2, 4... ticks, up to this many. */
#define GO_SEARCH_TICKS_MAX 256

struct waiter {
	struct wait wait; /* the current one; it may have no samples yet */
	struct stack stack;
	u32 sweep;	/* the last that saw it */
	enum part part; /* as the kernel gave it */
	bool has_run;
	bool is_hidden; /* it belongs to Go's scheduler or runtime */
};

struct go_process {
	u32 ticks;
	bool is_found;
};

struct waits {
	struct producer producer;
	struct sweeper sweeper;
	struct wait_sink sink;
	struct stack_sink others;
	struct map waiters;	 /* by struct worker_id, in the order of their last sightings */
	struct map go_processes; /* by PID */
	struct waiter *awaiting; /* its stack, which is the next to come from a sweep */
	u32 sweep;		 /* the latest */
};

static const struct worker_id *id_of(const struct waiter *waiter)
{
	return map_key(waiter, NULL);
}

static void end_wait(struct waits *waits, struct waiter *waiter)
{
	struct wait *wait = &waiter->wait;

	if (wait->samples && !waiter->stack.frames) {
		totals.events -= wait->samples;
		totals.lost += wait->samples;
	} else if (wait->samples && !waiter->is_hidden) {
		wait->stack = &waiter->stack;
		wait->part = part_refine(waiter->part, wait->stack);
		waits->sink.ended(waits->sink.context, wait);
	}
	wait->samples = wait->duration = 0;
}

static void drop_stack(struct waiter *waiter)
{
	free(waiter->stack.frames);
	waiter->stack.frames = NULL;
	waiter->is_hidden = false;
}

static void remove_waiter(struct waits *waits, struct waiter *waiter)
{
	end_wait(waits, waiter);
	drop_stack(waiter);
	if (waits->awaiting == waiter)
		waits->awaiting = NULL;
	map_remove(&waits->waiters, waiter);
}

/* Has the next sweep send the waiter's stack, even if it has not run. */
static void ask_for_stack(const struct waits *waits, const struct worker_id *id)
{
	bpf_map_delete_elem(bpf_map__fd(waits->sweeper.bpf->maps.waiters), id);
}

static struct waiter *waiter_of(struct waits *waits, const struct worker_id *id)
{
	struct waiter *waiter = map_find(&waits->waiters, id, sizeof(*id));

	if (waiter)
		map_touch(&waits->waiters, waiter);
	else if (waits->waiters.len < WAITERS_MAX)
		waiter = map_add(&waits->waiters, id, sizeof(*id), sizeof(*waiter));
	return waiter;
}

static void on_sighting(void *context, const struct record *record, size_t size __maybe_unused,
			const struct site *site __maybe_unused)
{
	const struct sighting *sighting = (const struct sighting *)record;
	struct waits *waits = context;
	struct waiter *waiter = waiter_of(waits, &sighting->id);

	waits->sweep = sighting->sweep;
	waits->awaiting = NULL;
	if (!waiter) {
		log_warn_once("over %d threads and goroutines are waiting; the rest count as lost",
			      WAITERS_MAX);
		totals.lost++;
		return;
	}
	if (sighting->stack_follows || sighting->part != waiter->part)
		end_wait(waits, waiter);
	waiter->sweep = sighting->sweep;
	waiter->part = sighting->part;
	waiter->has_run = sighting->has_run;
	if (sighting->part == PART_CPU)
		return;
	if (sighting->stack_follows) {
		drop_stack(waiter);
		waits->awaiting = waiter;
	} else if (!waiter->stack.frames) {
		ask_for_stack(waits, &sighting->id);
	}
	if (!waiter->wait.samples)
		waiter->wait = (struct wait){ record->origin,
					      sighting->id.is_goroutine ? sighting->id.number : 0,
					      sighting->goroutine_at };
	if (waiter->is_hidden || !sighting->periods || !waits->sink.ended)
		return;
	waiter->wait.samples++;
	waiter->wait.duration += sighting->periods * waits->sweeper.period;
	totals.events++;
}

static bool is_hidden(const struct waits *waits, const struct waiter *waiter)
{
	const struct worker_id *id = id_of(waiter);

	if (id->is_goroutine)
		return go_stack_is_background(&waiter->stack);
	return map_find(&waits->go_processes, &id->pid, sizeof(id->pid)) &&
	       go_stack_is_scheduler(&waiter->stack);
}

/* Only a thread's registers are sent if it ran while its stack was being copied. */
static bool is_torn(const struct waiter *waiter)
{
	return !id_of(waiter)->is_goroutine && waiter->stack.end == STACK_BROKEN &&
	       waiter->stack.frames[0]->kind != FRAME_KERNEL;
}

static void on_stack(void *context, const struct origin *origin, const struct stack *stack)
{
	struct waits *waits = context;
	struct waiter *waiter = waits->awaiting;

	if (!waiter || origin->time != waiter->wait.origin.time ||
	    origin->tid != waiter->wait.origin.tid) {
		waits->others.take(waits->others.context, origin, stack);
		return;
	}
	waits->awaiting = NULL;
	waiter->stack = *stack;
	waiter->stack.frames = calloc(stack->depth + 1, sizeof(void *));
	if (!waiter->stack.frames)
		return;
	memcpy(waiter->stack.frames, stack->frames, stack->depth * sizeof(void *));
	waiter->is_hidden = is_hidden(waits, waiter);
	if (waiter->is_hidden) {
		totals.events -= waiter->wait.samples;
		waiter->wait.samples = 0;
	} else if (waits->sink.begun && !is_torn(waiter)) {
		waiter->wait.stack = &waiter->stack;
		waiter->wait.part = waiter->part;
		waits->sink.begun(waits->sink.context, &waiter->wait);
	}
}

static void forget_goroutines(struct waits *waits, pid_t pid)
{
	struct go_process *go = map_find(&waits->go_processes, &pid, sizeof(pid));

	if (go && go->is_found)
		bpf_map_delete_elem(bpf_map__fd(waits->sweeper.bpf->maps.go_layouts), &pid);
	if (go)
		map_remove(&waits->go_processes, go);
}

static void find_goroutines(struct waits *waits, const struct process *process)
{
	struct go_layout layout;
	int err = goroutines_find(process, &layout);
	struct go_process *go = map_find(&waits->go_processes, &process->pid, sizeof(process->pid));

	if (go && go->is_found && err)
		forget_goroutines(waits, process->pid); /* it has run another program */
	go = NULL;
	if (!err || err == -EAGAIN)
		go = map_ensure(&waits->go_processes, &process->pid, sizeof(process->pid),
				sizeof(*go));
	if (go && !err)
		go->is_found =
			!bpf_map_update_elem(bpf_map__fd(waits->sweeper.bpf->maps.go_layouts),
					     &process->pid, &layout, BPF_ANY);
	if (go && (go->is_found || go->ticks < GO_SEARCH_TICKS_MAX))
		return;
	if (err != -ENOENT)
		log_warn_once(
			"the goroutines of process %d cannot be read, so its threads are shown; that takes Go 1.18 to 1.26, and CAP_SYS_PTRACE",
			process->pid);
	forget_goroutines(waits, process->pid);
}

static void on_mapped(void *context, struct process *process)
{
	struct waits *waits = context;

	sweeper_add(&waits->sweeper, process->pid);
	if (producer_is_loaded(&waits->producer))
		find_goroutines(waits, process);
}

static void forget(void *context, struct process *process)
{
	struct waits *waits = context;

	sweeper_remove(&waits->sweeper, process->pid);
	forget_goroutines(waits, process->pid);
}

static int deliver(void *session, void *data, size_t size)
{
	const struct record *record = data;
	struct consumer *consumer = ((struct session *)session)->consumers.items[record->consumer];

	consumer->type->record(consumer->context, record, size, NULL);
	return 0;
}

/*
 * The first stacks are slow to unwind, because they are many and no symbols have been read. That is
 * done before the run, where it holds up no sweep. No other program is live yet.
 */
static int warm_up(void *context)
{
	struct waits *waits = context;
	struct session *session = waits->producer.session;
	struct ring_buffer *ring = ring_buffer__new(session->events, deliver, session, NULL);
	int err;

	if (!ring)
		return fail_load(-errno, "the buffer of events");
	map_for_each(struct process, process, &session->processes) {
		if (!process->gone_at)
			on_mapped(waits, process);
	}
	err = sweeper_start(&waits->sweeper, ring);
	ring_buffer__free(ring);
	return err;
}

/* The latest sweep may be incomplete, so a waiter has gone if the one before missed it too. */
static bool has_gone(const struct waits *waits, const struct waiter *waiter)
{
	return waits->sweep - waiter->sweep > 1;
}

static int tick(void *context, u64 horizon __maybe_unused)
{
	struct waits *waits = context;
	struct waiter *oldest;

	while ((oldest = map_oldest(&waits->waiters)) && has_gone(waits, oldest))
		remove_waiter(waits, oldest);
	map_for_each(struct go_process, go, &waits->go_processes) {
		const struct process *process = process_find_living(
			waits->producer.session, *(const pid_t *)map_key(go, NULL));

		if (process && !go->is_found && __builtin_popcount(++go->ticks) == 1)
			find_goroutines(waits, process);
	}
	return 0;
}

static int finish(void *context)
{
	struct waits *waits = context;
	struct sweeper *sweeper = &waits->sweeper;

	sweeper_stop(sweeper);
	map_for_each(struct waiter, waiter, &waits->waiters) {
		waiter->wait.is_idle =
			!waiter->has_run && waiter->part != PART_RUNQUEUE &&
			!has_gone(waits, waiter) &&
			process_find_living(waits->producer.session, (pid_t)id_of(waiter)->pid);
		remove_waiter(waits, waiter);
	}
	if (sweeper->error)
		log_warn("the waits of some processes are missing: %s; raise ulimit -n",
			 strerror(-sweeper->error));
	if (sweeper->sweeps < sweeper->periods / 2)
		log_line("To limit the overhead, waits were sampled %.1f times a second",
			 (double)(sweeper->sweeps * NS_PER_SEC) /
				 (double)(sweeper->periods * sweeper->period));
	return 0;
}

static void free_waits(void *context)
{
	struct waits *waits = context;

	sweeper_free(&waits->sweeper);
	map_for_each(struct waiter, waiter, &waits->waiters)
		drop_stack(waiter);
	map_free(&waits->waiters);
	map_free(&waits->go_processes);
}

static void *open_skeleton(void *context)
{
	struct waits *waits = context;

	return waits->sweeper.bpf = waits_bpf__open_opts(producer_core_options(&waits->producer));
}

/* The sweeper attaches it, to one process at a time. */
static int prepare(void *context, struct bpf_object *object __maybe_unused)
{
	bpf_program__set_autoattach(((struct waits *)context)->sweeper.bpf->progs.sample_waiters,
				    false);
	return 0;
}

static void stop(void *context)
{
	sweeper_stop(&((struct waits *)context)->sweeper);
}

void waits_sample(struct session *session, u64 frequency, size_t depth, struct wait_sink sink,
		  struct stack_sink others)
{
	static const struct producer_type sampler = { "waiting threads", .open = open_skeleton,
						      .prepare = prepare, .closing = stop };
	static const struct consumer_type type = { .record = on_sighting,
						   .mapped = on_mapped,
						   .forget = forget,
						   .warm_up = warm_up,
						   .tick = tick,
						   .finish = finish,
						   .free = free_waits };
	struct waits *waits = consumer_new(session, &type, sizeof(*waits));

	if (!waits)
		return;
	*waits = (struct waits){
		.producer = { &sampler, waits, .needs_no_site = true },
		.sweeper = { .period = NS_PER_SEC / frequency,
			     .lock = PTHREAD_MUTEX_INITIALIZER,
			     .stopped = PTHREAD_COND_INITIALIZER },
		.sink = sink,
		.others = others,
	};
	producer_add(session, &waits->producer);
	stacks_unwind(session, depth, (struct stack_sink){ on_stack, waits });
}
