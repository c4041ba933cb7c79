/* SPDX-License-Identifier: MIT */
/*
 * Some arming can begin only when a new process has loaded its files, and the first probe may be
 * microseconds later: that of shadowed semaphores (see trace/site.h), and of the programs that a
 * script runs. So for a short time after such a process starts, the tool keeps its real-time
 * priority and moves itself to that process's CPU, where the loader's report has it scheduled at
 * once. Nothing about the traced process is changed.
 */
#pragma once

#include <sched.h>

#include "util/base.h"

/* All zeroes is none. */
struct race {
	u64 ends_at;
	cpu_set_t own_cpus;
};

/* Begins a race, or prolongs it, against a process that has just run on @cpu. */
void race_join(struct race *race, u32 cpu);

/* Whether it is still on. If it has just ended, the tool gets its own CPUs back. */
bool race_continues(struct race *race);
