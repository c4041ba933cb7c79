// SPDX-License-Identifier: MIT
#include "sampler.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "trace/features.h"
#include "util/clock.h"

#include "cpuflame.skel.h"

/* A prime, so that it does not keep step with a program's own timers. */
u64 frequency = 97;

static struct cpuflame_bpf *skeleton;
static VEC(struct bpf_link *) timers;

static struct bpf_object_skeleton *open_skeleton(void)
{
	skeleton = cpuflame_bpf__open();
	return skeleton ? skeleton->skeleton : NULL;
}

static int start_timer(int cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = NS_PER_SEC / frequency,
		.exclude_idle = true,
	};
	int event = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC),
	    err;
	struct bpf_link *link;

	if (event < 0 && errno == ENODEV)
		return 0; /* it is offline */
	link = event < 0 ? NULL : bpf_program__attach_perf_event(skeleton->progs.on_tick, event);
	if (link)
		return vec_push(&timers, link);
	err = fail(errno, "cannot start the timer of CPU %d: %m; %s", cpu,
		   perf_event_remedy(-errno));
	if (event >= 0)
		close(event);
	return err;
}

static int start_timers(void)
{
	int err = 0;

	for (int cpu = 0; !err && cpu < libbpf_num_possible_cpus(); cpu++)
		err = start_timer(cpu);
	return err;
}

static void stop(void)
{
	vec_for_each(link, &timers)
		bpf_link__destroy(*link);
	vec_free(&timers);
	free(skeleton);
}

struct source sampler_source = {
	.name = "the CPUs' timers",
	.open = open_skeleton,
	.loaded = start_timers,
	.is_wanted = source_is_always_wanted,
	.stop = stop,
};
