// SPDX-License-Identifier: MIT
/* Times a probed nop in the tool's own code. */
#include "trap.h"

#include <unistd.h>

#include "process/maps.h"
#include "report/hist.h"
#include "trace/closer.h"
#include "trace/features.h"
#include "trace/uprobe.h"
#include "util/clock.h"

#define ROUNDS 31
#define HITS_PER_ROUND 16

extern const char probed_nop[];

static __attribute__((noinline)) void hit(void)
{
	__asm__ volatile(".globl probed_nop\n.hidden probed_nop\nprobed_nop: nop");
}

static int find_nop(const struct mapping *mapping, void *offset)
{
	u64 address = (u64)probed_nop;

	*(u64 *)offset = address - mapping->start + mapping->offset;
	return address >= mapping->start && address < mapping->end;
}

/* With a cookie that names no site, so that the program returns at once. */
static int probe_self(int program)
{
	u64 offset = 0, zero = 0;
	const struct uprobes own = {
		.program = program,
		.path = "/proc/self/exe",
		.pid = getpid(),
		.count = 1,
		.offsets = &offset,
		.semaphores = &zero,
		.cookies = &zero,
	};

	if (maps_each(getpid(), find_nop, &offset) <= 0)
		return -ENOENT;
	return (feature_present(FEATURE_UPROBE_MULTI) ? uprobe_link_all : uprobe_link_first)(&own);
}

u64 trap_cost(int program)
{
	u64 cost = 0;
	struct hist rounds = {};
	int link = probe_self(program);

	for (int round = 0; link >= 0 && round < ROUNDS; round++) {
		u64 start = clock_now();

		for (int i = 0; i < HITS_PER_ROUND; i++)
			hit();
		if (hist_add(&rounds, (clock_now() - start) / HITS_PER_ROUND))
			break;
	}
	if (rounds.count)
		cost = hist_percentile(&rounds, 500);
	if (link >= 0)
		closer_add(link, false);
	hist_clear(&rounds);
	return cost;
}
