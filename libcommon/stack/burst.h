/* SPDX-License-Identifier: MIT */
/*
 * Samples one thread densely, in short bursts, to catch code that runs for microseconds. The timer
 * counts only that thread's CPU time, and the kernel stops it when a burst's ticks are used up.
 */
#pragma once

#include <bpf/libbpf.h>

#include "util/base.h"

/* All zeroes is one that has not begun. */
struct burst {
	struct bpf_link *link;
	int event;
	pid_t tid;
	u64 period;
	u64 granted; /* ticks, since the event was opened */
	u64 asked_at;
	u64 paid_until;
};

/*
 * Has @program sample thread @tid when it next runs, as far as the budget allows. Call it again for
 * as long as samples are wanted. Failures are silent: the usual samples remain.
 */
void burst_request(struct burst *burst, const struct bpf_program *program, pid_t tid, u64 now);

void burst_free(struct burst *burst);
