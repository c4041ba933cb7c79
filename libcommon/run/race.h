/* SPDX-License-Identifier: MIT */
/*
 * A shadowed semaphore (see trace/site.h) can be raised only between the end of loading and the
 * first probe, which may be microseconds apart. So while a new program is being loaded, the tool
 * keeps its real-time priority and moves itself to that program's CPU, where the loader's report
 * has it scheduled at once. Nothing about the traced process is changed.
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
