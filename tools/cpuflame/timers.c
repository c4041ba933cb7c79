// SPDX-License-Identifier: MIT
/* Attaches a BPF program to each CPU's software clock. */
#include "timers.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "trace/features.h"
#include "util/clock.h"

static int start_timer(timers_t *timers, const struct bpf_program *program, u64 frequency, int cpu)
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
	link = event < 0 ? NULL : bpf_program__attach_perf_event(program, event);
	if (link)
		return vec_push(timers, link);
	err = fail(errno, "cannot start the timer of CPU %d: %m; %s", cpu,
		   perf_event_remedy(-errno));
	if (event >= 0)
		close(event);
	return err;
}

int timers_start(timers_t *timers, const struct bpf_program *program, u64 frequency)
{
	int err = 0;

	for (int cpu = 0; !err && cpu < libbpf_num_possible_cpus(); cpu++)
		err = start_timer(timers, program, frequency, cpu);
	return err;
}

void timers_stop(timers_t *timers)
{
	vec_for_each(link, timers)
		bpf_link__destroy(*link);
	vec_free(timers);
}
