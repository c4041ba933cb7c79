// SPDX-License-Identifier: MIT
/*
 * Sweeps once in each period, at a random moment, so that it keeps step with neither the target nor
 * the CPUs' timers. It has real-time priority where that is allowed: an ordinary thread tends to
 * get its CPU just as the target blocks, and would see too much waiting.
 */
#include "cause/sweeper.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "bpf/sched/waits.h"
#include "util/clock.h"

#include "waits.skel.h"

/*
 * Periods are skipped to keep the sweeps within a share of a CPU, which is 1/30 at the default
 * frequency and below. A higher frequency raises it in proportion, up to 1/10.
 */
#define BUDGET_PER_PERIOD (340 * NS_PER_US)
#define LEAST_SHARE 30
#define MOST_SHARE 10
#define COSTS_AVERAGED 4 /* so that one slow sweep leaves no long gap */

/* How long the rest of the tool gets to drain the ring, when a sweep has paused. */
#define PAUSE NS_PER_MS

static struct swept_process *find(const struct sweeper *sweeper, pid_t pid)
{
	vec_for_each(process, &sweeper->processes) {
		if (process->pid == pid)
			return process;
	}
	return NULL;
}

void sweeper_add(struct sweeper *sweeper, pid_t pid)
{
	pthread_mutex_lock(&sweeper->lock);
	if (!find(sweeper, pid) && vec_push(&sweeper->processes, (struct swept_process){ pid, -1 }))
		sweeper->error = -ENOMEM;
	pthread_mutex_unlock(&sweeper->lock);
}

void sweeper_remove(struct sweeper *sweeper, pid_t pid)
{
	struct swept_process *process;

	pthread_mutex_lock(&sweeper->lock);
	process = find(sweeper, pid);
	if (process) {
		if (process->link >= 0)
			close(process->link);
		vec_remove(&sweeper->processes, process - sweeper->processes.items);
	}
	pthread_mutex_unlock(&sweeper->lock);
}

/* With the lock held, which it releases meanwhile. Returns false if the thread must stop. */
static bool sleep_until(struct sweeper *sweeper, u64 time)
{
	struct timespec deadline = { (time_t)(time / NS_PER_SEC), (long)(time % NS_PER_SEC) };

	while (sweeper->is_running && !pthread_cond_clockwait(&sweeper->stopped, &sweeper->lock,
							      CLOCK_MONOTONIC, &deadline))
		continue;
	return sweeper->is_running;
}

static int open_iterator(const struct sweeper *sweeper, struct swept_process *process)
{
	union bpf_iter_link_info target = { .task.pid = process->pid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &target,
		    .iter_info_len = sizeof(target));

	if (process->link < 0)
		process->link = bpf_link_create(bpf_program__fd(sweeper->bpf->progs.sample_waiters),
						0, BPF_TRACE_ITER, &options);
	return process->link < 0 ? process->link : bpf_iter_create(process->link);
}

/* Reading an iterator runs its program. Returns whether that has paused. */
static bool advance(struct sweeper *sweeper, int iterator)
{
	bool has_paused;
	char byte;

	pthread_mutex_unlock(&sweeper->lock);
	has_paused = read(iterator, &byte, 1) < 0 && errno == EAGAIN;
	pthread_mutex_lock(&sweeper->lock);
	return has_paused;
}

/* Lets the ring drain; or given @ring, drains it. Returns false if the sweep must stop. */
static bool make_room(struct sweeper *sweeper, struct ring_buffer *ring)
{
	return ring ? ring_buffer__consume(ring) >= 0 :
		      sleep_until(sweeper, clock_read(CLOCK_MONOTONIC) + PAUSE);
}

/* With the lock held. */
static void sweep(struct sweeper *sweeper, struct ring_buffer *ring)
{
	for (size_t i = 0; i < sweeper->processes.len; i++) {
		int iterator = open_iterator(sweeper, &sweeper->processes.items[i]);

		if (iterator < 0) {
			sweeper->error = iterator;
			continue;
		}
		sweeper->bpf->bss->next_goroutine = 0;
		while (advance(sweeper, iterator) && make_room(sweeper, ring))
			continue;
		close(iterator);
	}
}

static void *sweep_until_stopped(void *data)
{
	struct sweeper *sweeper = data;
	u64 began_at = clock_read(CLOCK_MONOTONIC), used = 0, cost = 0, next = 0;
	u64 budget = min(max(BUDGET_PER_PERIOD, sweeper->period / LEAST_SHARE),
			 sweeper->period / MOST_SHARE);
	unsigned short seed[3] = { began_at, began_at >> 16, began_at >> 32 };

	pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){ 2 });
	pthread_mutex_lock(&sweeper->lock);
	while (sleep_until(sweeper, began_at + next * sweeper->period +
					    (u64)(erand48(seed) * (double)sweeper->period))) {
		u64 current = (clock_read(CLOCK_MONOTONIC) - began_at) / sweeper->period;
		u64 used_before = used;

		/* A sweep that is a little late still belongs to its own period. */
		current = max(next, current - !!current);
		sweeper->bpf->bss->sweep = ++sweeper->sweeps;
		sweeper->bpf->bss->periods = current + 1 - sweeper->periods;
		sweeper->periods = current + 1;
		sweep(sweeper, NULL);
		used = clock_read(CLOCK_THREAD_CPUTIME_ID);
		cost = (cost * (COSTS_AVERAGED - 1) + used - used_before) / COSTS_AVERAGED;
		next = current + 1 + cost / budget;
	}
	pthread_mutex_unlock(&sweeper->lock);
	return NULL;
}

int sweeper_start(struct sweeper *sweeper, struct ring_buffer *ring)
{
	int err;

	pthread_mutex_lock(&sweeper->lock);
	sweeper->is_running = true;
	sweep(sweeper, ring);
	make_room(sweeper, ring);
	err = -sweeper->error ?:
				pthread_create(&sweeper->thread, NULL, sweep_until_stopped, sweeper);
	sweeper->is_running = !err;
	pthread_mutex_unlock(&sweeper->lock);
	return err ? fail(err, "cannot sample waiting threads: %s; raise ulimit -n and -u",
			  strerror(err)) :
		     0;
}

void sweeper_stop(struct sweeper *sweeper)
{
	if (!sweeper->is_running)
		return;
	pthread_mutex_lock(&sweeper->lock);
	sweeper->is_running = false;
	pthread_cond_signal(&sweeper->stopped);
	pthread_mutex_unlock(&sweeper->lock);
	pthread_join(sweeper->thread, NULL);
}

void sweeper_free(struct sweeper *sweeper)
{
	while (sweeper->processes.len)
		sweeper_remove(sweeper, sweeper->processes.items[0].pid);
	vec_free(&sweeper->processes);
}
