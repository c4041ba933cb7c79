// SPDX-License-Identifier: MIT
/*
 * Compares the estimate of report/cost.h with the CPU time of the traced processes, over windows. A
 * window is judged as soon as it has cost WINDOW_COST. One that takes longer than WINDOW_TIME to
 * get there is dropped: under 2% of a CPU hurts nobody, however little the target does itself, and
 * a burst must not be averaged over the hours before it.
 */
#include "run/overhead.h"

#include <math.h>

#include "report/cost.h"
#include "report/totals.h"
#include "trace/process.h"
#include "util/clock.h"

#define WINDOW_COST (100 * NS_PER_MS)
#define WINDOW_TIME (5 * NS_PER_SEC)
#define PERCENT_ALLOWED 10
#define READING_AGE_MAX (250 * NS_PER_MS) /* which bounds the guess at a process's exit */

/* The latest of one process's clock. */
struct cpu_reading {
	const struct process *process;
	u64 cpu_ns, time;
};

struct overhead {
	const char *remedy;
	struct map readings;	   /* by process */
	u64 before[EXPENSE_COUNT]; /* the counts at the start of the window */
	u64 latest[EXPENSE_COUNT]; /* and at the last tick */
	u64 began_at, read_at;
	u64 cpu_ns_before; /* totals.target_cpu_ns at the start of the window */
	bool has_warned;
};

/* The clock of a process that has exited is gone, so assume that it kept one CPU busy. */
static u64 advance(struct cpu_reading *reading)
{
	const struct cpu_reading last = *reading;
	u64 gone_at = reading->process->gone_at;
	struct timespec used;
	clockid_t clock;

	reading->time = max(gone_at ?: clock_now(), last.time);
	if (gone_at || clock_getcpuclockid(reading->process->pid, &clock) ||
	    clock_gettime(clock, &used))
		reading->cpu_ns += reading->time - last.time;
	else
		reading->cpu_ns = max(used.tv_sec * NS_PER_SEC + used.tv_nsec, last.cpu_ns);
	return reading->cpu_ns - last.cpu_ns;
}

static void on_mapped(void *context, struct process *process)
{
	struct overhead *overhead = context;
	struct cpu_reading *reading =
		map_ensure(&overhead->readings, &process, sizeof(void *), sizeof(*reading));

	if (!reading || reading->process)
		return;
	*reading = (struct cpu_reading){ process, .time = clock_now() };
	advance(reading);
}

static void forget(void *context, struct process *process)
{
	struct overhead *overhead = context;
	struct cpu_reading *reading = map_find(&overhead->readings, &process, sizeof(void *));

	if (!reading)
		return;
	totals.target_cpu_ns += advance(reading);
	map_remove(&overhead->readings, reading);
}

static void read_clocks(struct overhead *overhead)
{
	map_for_each(struct cpu_reading, reading, &overhead->readings)
		totals.target_cpu_ns += advance(reading);
	overhead->read_at = clock_now();
}

/* Returns the CPU time of the window, and begins the next. */
static u64 end_window(struct overhead *overhead)
{
	u64 before = overhead->cpu_ns_before;

	read_clocks(overhead);
	overhead->cpu_ns_before = totals.target_cpu_ns;
	overhead->began_at = overhead->read_at;
	memcpy(overhead->before, totals.expenses, sizeof(totals.expenses));
	return totals.target_cpu_ns - before;
}

static int start(void *context)
{
	struct overhead *overhead = context;

	end_window(overhead);
	totals.target_cpu_ns = overhead->cpu_ns_before = 0;
	return 0;
}

static int finish(void *context)
{
	read_clocks(context);
	return 0;
}

static struct cost cost_of_window(const struct overhead *overhead, u64 age)
{
	u64 expenses[EXPENSE_COUNT];

	for (enum expense kind = 0; kind < EXPENSE_COUNT; kind++)
		expenses[kind] = totals.expenses[kind] - overhead->before[kind];
	return cost_of(expenses, age);
}

static int tick(void *context, u64 horizon __maybe_unused)
{
	struct overhead *overhead = context;
	u64 age = clock_now() - overhead->began_at, middle, cpu_ns;
	struct cost cost;

	if (clock_now() - overhead->read_at > READING_AGE_MAX)
		read_clocks(overhead);
	/* Direct spans are counted in batches, so a window may end only when counts are fresh. */
	if (overhead->has_warned ||
	    !memcmp(overhead->latest, totals.expenses, sizeof(totals.expenses)))
		return 0;
	memcpy(overhead->latest, totals.expenses, sizeof(totals.expenses));
	cost = cost_of_window(overhead, age);
	/* The geometric mean, since each end is off by a factor. */
	middle = (u64)sqrt((double)cost.low_ns * (double)cost.high_ns);
	if (age <= WINDOW_TIME && middle < WINDOW_COST)
		return 0;
	cpu_ns = end_window(overhead);
	overhead->has_warned =
		age <= WINDOW_TIME && cpu_ns && middle * 100 > cpu_ns * PERCENT_ALLOWED;
	if (overhead->has_warned)
		log_warn("tracing takes an estimated %llu%% to %llu%% of the target's CPU time; %s",
			 min(cost.low_ns * 100 / cpu_ns, 99), min(cost.high_ns * 100 / cpu_ns, 100),
			 overhead->remedy);
	return 0;
}

static void free_overhead(void *context)
{
	struct overhead *overhead = context;

	map_free(&overhead->readings);
}

void overhead_watch(struct session *session, const char *remedy)
{
	static const struct consumer_type type = { .mapped = on_mapped,
						   .forget = forget,
						   .start = start,
						   .tick = tick,
						   .finish = finish,
						   .free = free_overhead };
	struct overhead *overhead = consumer_new(session, &type, sizeof(*overhead));

	if (overhead)
		overhead->remedy = remedy;
}
