// SPDX-License-Identifier: MIT
/* The cost of each kind of expense, and the estimate as text and JSON. */
#include "report/cost.h"

#include "report/format.h"
#include "report/step_time.h"
#include "util/clock.h"
#include "util/log.h"

/* A trap or a socket's hook that follows a lull finds the caches cold. One in each LULL can. */
#define LULL NS_PER_MS
#define COLD_EXTRA 15000

/* From a tight loop to a busy server. The benchmark holds these against measured CPU time. */
static const struct {
	const char *field;
	struct cost each;
} kinds[EXPENSE_COUNT] = {
	[EXPENSE_TRAP] = { "traps", { 400, 5000 } },
	[EXPENSE_STEPPED_TRAP] = { "stepped_traps" },
	[EXPENSE_SOCKET_OPERATION] = { "socket_operations", { 400, 3000 } },
	[EXPENSE_CONTEXT_SWITCH] = { "context_switches", { 200, 1500 } },
	[EXPENSE_STACK_COPY] = { "stack_copies", { 1500, 30000 } },
	[EXPENSE_TIMER_SAMPLE] = { "timer_samples", { 10000, 60000 } },
	[EXPENSE_DIRECT_SPAN] = { "direct_spans", { 50, 150 } },
};

struct cost cost_of(const u64 expenses[EXPENSE_COUNT], u64 duration)
{
	u64 hooks = expenses[EXPENSE_TRAP] + expenses[EXPENSE_STEPPED_TRAP] +
		    expenses[EXPENSE_SOCKET_OPERATION];
	struct cost sum = { .high_ns = min(hooks, duration / LULL) * COLD_EXTRA };

	for (enum expense kind = 0; kind < EXPENSE_COUNT; kind++) {
		struct cost each = kinds[kind].each;

		if (kind == EXPENSE_STEPPED_TRAP && expenses[kind])
			each = (struct cost){ step_time() * 2 / 3, step_time() * 2 };
		sum.low_ns += expenses[kind] * each.low_ns;
		sum.high_ns += expenses[kind] * each.high_ns;
	}
	return sum;
}

void cost_print(struct cost cost)
{
	struct buf range = {};

	if (!cost.high_ns)
		return;
	format_duration(&range, (double)cost.low_ns);
	buf_puts(&range, " to ");
	format_duration(&range, (double)cost.high_ns);
	log_line("Estimated cost of tracing: %s of the target's CPU time", buf_str(&range));
	buf_free(&range);
}

void cost_put_members(struct buf *out, struct cost cost, const u64 expenses[EXPENSE_COUNT])
{
	buf_printf(out, ",\"estimated_cost\":{\"low_ns\":%llu,\"high_ns\":%llu", cost.low_ns,
		   cost.high_ns);
	for (enum expense kind = 0; kind < EXPENSE_COUNT; kind++)
		buf_printf(out, ",\"%s\":%llu", kinds[kind].field, expenses[kind]);
	buf_putc(out, '}');
}
