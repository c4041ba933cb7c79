// SPDX-License-Identifier: MIT
/* The budget is a token bucket: some thousand ticks at first, and then 500 a second. */
#include "stack/burst.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bpf/stack/sample.h"
#include "util/clock.h"

#define PERIOD_NS 37000ULL
#define TICKS 256ULL		   /* the most that are granted ahead */
#define TICK_PRICE (2 * NS_PER_MS) /* of the budget */
#define CREDIT (8 * NS_PER_SEC)
#define TURN (NS_PER_SEC / 2) /* for which a thread keeps the timer when others want it */

/* The kernel throttles a timer that exceeds this setting, so stay well below it. 0 if unknown. */
static u64 safe_period(void)
{
	FILE *file = fopen("/proc/sys/kernel/perf_event_max_sample_rate", "re");
	char text[32];
	u64 rate = file && fgets(text, sizeof(text), file) ? strtoull(text, NULL, 10) : 0;

	if (file)
		fclose(file);
	return rate ? max(PERIOD_NS, 3 * NS_PER_SEC / rate) : 0;
}

void burst_free(struct burst *burst)
{
	bpf_link__destroy(burst->link);
	burst->link = NULL;
}

static void attach(struct burst *burst, const struct bpf_program *program, pid_t tid, u64 now)
{
	LIBBPF_OPTS(bpf_perf_event_opts, options, .bpf_cookie = SAMPLE_DENSE);
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = safe_period(),
		.disabled = true,
	};

	burst_free(burst);
	*burst = (struct burst){
		.event = -1, tid, attr.sample_period, .asked_at = now, burst->paid_until
	};
	if (attr.sample_period)
		burst->event =
			(int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (burst->event < 0)
		return;
	/* libbpf enables the event, which must never run without a limit. */
	burst->granted = 1;
	if (!ioctl(burst->event, PERF_EVENT_IOC_REFRESH, 1))
		burst->link = bpf_program__attach_perf_event_opts(program, burst->event, &options);
	if (!burst->link)
		close(burst->event);
}

void burst_request(struct burst *burst, const struct bpf_program *program, pid_t tid, u64 now)
{
	u64 ran, ticks;

	if (!burst->tid || (tid != burst->tid && now > burst->asked_at + TURN))
		attach(burst, program, tid, now);
	if (!burst->link || burst->paid_until > now + CREDIT ||
	    read(burst->event, &ran, sizeof(ran)) != sizeof(ran))
		return;
	/* At least one, since that also restarts a timer that has stopped. */
	ticks = TICKS - min(burst->granted - min(ran / burst->period, burst->granted), TICKS - 1);
	if (ioctl(burst->event, PERF_EVENT_IOC_REFRESH, ticks))
		return;
	burst->granted += ticks;
	burst->paid_until = max(burst->paid_until, now) + ticks * TICK_PRICE;
}
