// SPDX-License-Identifier: MIT
/* Prints the run's totals. */
#include "report/totals.h"

#include "report/cost.h"
#include "report/format.h"
#include "report/output.h"
#include "report/value.h"

struct totals totals;

static void print_line(const struct value *values, size_t count)
{
	struct buf line = {};

	buf_printf(&line, "%llu event%s in ", values[1].number, plural(values[1].number));
	format_duration(&line, (double)values[0].number);
	for (size_t i = 2; i < count; i++) {
		if (values[i].number)
			buf_printf(&line, ", %llu %s", values[i].number, values[i].name);
	}
	log_line("%s", buf_str(&line));
	buf_free(&line);
}

/* Tracing cannot have cost more than the target used. A clock under the low end has missed some. */
static struct cost cost_of_run(u64 duration)
{
	struct cost cost = cost_of(totals.expenses, duration);

	if (totals.target_cpu_ns > cost.low_ns)
		cost.high_ns = min(cost.high_ns, totals.target_cpu_ns);
	return cost;
}

void totals_print(u64 duration)
{
	u64 unprinted = min(totals.unprinted, totals.events);
	const struct value values[] = {
		value_named("duration_ns", value_duration(duration)),
		value_named("events", value_uint(totals.events - unprinted)),
		value_named("lost", value_uint(totals.lost + unprinted)),
		value_named("unpaired", value_uint(totals.unpaired)),
		value_named("evicted", value_uint(totals.evicted)),
		value_named("truncated", value_uint(totals.truncated)),
		value_named("late", value_uint(totals.late)),
		value_named("open", totals.open ? value_uint(totals.open) : (struct value){}),
	};

	if (!output.json) {
		cost_print(cost_of_run(duration));
		print_line(values, ARRAY_SIZE(values));
		return;
	}
	buf_puts(output_buf(), "{\"type\":\"summary\"");
	array_for_each(value, values)
		value_put_member(output_buf(), value->name, value);
	cost_put_members(output_buf(), cost_of_run(duration), totals.expenses);
	buf_puts(output_buf(), "}\n");
}
