// SPDX-License-Identifier: MIT
/* Attaches a BPF program to each CPU's software clock. */
#include "stack/timer.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "stack/burst.h"
#include "trace/features.h"
#include "trace/producer.h"
#include "util/clock.h"

#include "timer.skel.h"

struct timer {
	struct producer producer;
	struct timer_bpf *bpf;
	VEC(struct bpf_link *) links;
	u64 frequency;
	struct burst burst;
};

static int start_on(struct timer *timer, int cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = NS_PER_SEC / timer->frequency,
		.exclude_idle = true,
	};
	int event = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC),
	    err;
	struct bpf_link *link;

	if (event < 0 && errno == ENODEV)
		return 0; /* it is offline */
	link = event < 0 ? NULL : bpf_program__attach_perf_event(timer->bpf->progs.on_tick, event);
	if (link)
		return vec_push(&timer->links, link);
	err = fail(errno, "cannot start the timer of CPU %d: %m; %s", cpu,
		   perf_event_remedy(-errno));
	if (event >= 0)
		close(event);
	return err;
}

static int start_all(void *timer)
{
	int err = 0;

	for (int cpu = 0; !err && cpu < libbpf_num_possible_cpus(); cpu++)
		err = start_on(timer, cpu);
	return err;
}

static void *open_skeleton(void *context)
{
	return ((struct timer *)context)->bpf = timer_bpf__open();
}

static int size_workspaces(void *context, struct bpf_object *object __maybe_unused)
{
	return bpf_map__set_max_entries(((struct timer *)context)->bpf->maps.workspaces,
					libbpf_num_possible_cpus());
}

static void free_timer(void *context)
{
	struct timer *timer = context;

	vec_for_each(link, &timer->links)
		bpf_link__destroy(*link);
	vec_free(&timer->links);
	burst_free(&timer->burst);
}

struct timer *timer_sample(struct session *session, u64 frequency)
{
	static const struct producer_type sampler = { "the CPUs' timers", .open = open_skeleton,
						      .prepare = size_workspaces,
						      .loaded = start_all };
	static const struct consumer_type type = { .free = free_timer };
	struct timer *timer = consumer_new(session, &type, sizeof(*timer));

	if (!timer)
		return NULL;
	*timer = (struct timer){ { &sampler, timer, .needs_no_site = true },
				 .frequency = frequency };
	producer_add(session, &timer->producer);
	return timer;
}

void timer_burst(struct timer *timer, pid_t tid)
{
	if (timer && producer_is_loaded(&timer->producer))
		burst_request(&timer->burst, timer->bpf->progs.on_tick, tid, clock_now());
}
