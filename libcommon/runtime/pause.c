// SPDX-License-Identifier: MIT
/* Prints and exports garbage-collection pauses. */
#include "runtime/pause.h"

#include "report/metrics.h"
#include "report/perfetto.h"
#include "report/row.h"
#include "report/totals.h"

const struct operation_type pause_type = { .category = "gc", .size = sizeof(struct pause) };

static const struct column columns[] = {
	{ "runtime", "RUNTIME", -7 },
	{ "kind", "KIND", -17 },
	{ "duration_ns", "PAUSE", 12 },
	{ "work_ns", "WORK", 12 },
	{ "flags" },
};

void pause_count(const struct pause *pause)
{
	const struct value key[] = { value_named("runtime", value_text(pause->runtime)),
				     value_named("kind", value_text(pause->kind)) };

	totals.events++;
	metrics_add(FAMILY_PAUSES, key, ARRAY_SIZE(key), pause_duration(pause));
	perfetto_add(&pause->operation, (struct value[]){ value_text("GC"), key[1] },
		     value_dict(key, ARRAY_SIZE(key)));
}

void pause_print(const struct pause *pause, const struct value *stack)
{
	static struct row_type type = ROW_TYPE("pause", columns, NULL);
	const struct origin origin = operation_event(&pause->operation);
	const struct value values[] = {
		value_text(pause->runtime),
		value_text(pause->kind),
		value_duration(pause_duration(pause)),
		pause->work,
		pause->flags,
	};

	/* The first pause decides whether the table has a WORK column. */
	if (!type.layout)
		type.layout = pause->work.kind == VALUE_ABSENT ?
				      "TIME,PID,TID,RUNTIME,KIND,PAUSE" :
				      "TIME,PID,TID,RUNTIME,KIND,PAUSE,WORK";
	row_event(&type, &origin, values, stack);
}
