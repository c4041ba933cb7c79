// SPDX-License-Identifier: MIT
/* Sets and restores the tool's own CPU affinity. */
#include "run/race.h"

#include "util/clock.h"

#define RACE_TIME (50 * NS_PER_MS)

void race_join(struct race *race, u32 cpu)
{
	cpu_set_t one;

	if (!race->ends_at && sched_getaffinity(0, sizeof(race->own_cpus), &race->own_cpus))
		return;
	race->ends_at = clock_now() + RACE_TIME;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	if (CPU_ISSET(cpu, &race->own_cpus))
		sched_setaffinity(0, sizeof(one), &one);
}

bool race_continues(struct race *race)
{
	if (race->ends_at && clock_now() > race->ends_at) {
		sched_setaffinity(0, sizeof(race->own_cpus), &race->own_cpus);
		race->ends_at = 0;
	}
	return race->ends_at;
}
