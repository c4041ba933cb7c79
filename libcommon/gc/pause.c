// SPDX-License-Identifier: MIT
/* A pause from its beginning to its row. */
#include "gc/recipe.h"
#include "report/metrics.h"
#include "report/perfetto.h"
#include "report/totals.h"

void (*gc_on_pause)(const struct pause *pause);

void pause_begin(struct collector *collector, const struct hook_hit *hit, const char *kind)
{
	totals.unpaired += collector->began_at != 0;
	collector->began_at = hit->origin->time;
	collector->pause.first_tid = hit->origin->tid;
	collector->pause.kind = kind;
}

/* Every tool that follows pauses puts them in these two. */
static void export_pause(const struct pause *pause)
{
	const struct value key[] = { value_named("runtime", value_text(pause->runtime)),
				     value_named("kind", value_text(pause->kind)) };

	metrics_add(FAMILY_PAUSES, key, ARRAY_SIZE(key), pause->duration);
	perfetto_add(&(struct slice_of_time){
		.category = "gc",
		.name = { value_text("GC"), key[1] },
		.origin = &pause->origin,
		.start = pause->origin.time - pause->duration,
		.duration = pause->duration,
		.details = value_dict(key, ARRAY_SIZE(key)),
	});
}

void pause_end(struct collector *collector, const struct hook_hit *hit)
{
	struct pause *pause = &collector->pause;

	if (collector->began_at && collector->began_at <= hit->origin->time) {
		pause->origin = *hit->origin;
		pause->duration = hit->origin->time - collector->began_at;
		totals.events++;
		export_pause(pause);
		gc_on_pause(pause);
	} else {
		totals.unpaired++;
	}
	pause_cancel(collector);
}

void pause_cancel(struct collector *collector)
{
	collector->began_at = 0;
}

bool call_begins(struct collector *collector, const struct hook_hit *hit)
{
	if (collector->began_at && hit->stack_pointer < collector->frame)
		return false;
	collector->frame = hit->stack_pointer;
	return true;
}

bool call_ends(const struct collector *collector, const struct hook_hit *hit)
{
	return collector->began_at && hit->stack_pointer == collector->frame;
}

static const struct column columns[] = {
	{ "runtime", "RUNTIME", -7 },
	{ "kind", "KIND", -17 },
	{ "duration_ns", "PAUSE", 12 },
	{ "work_ns", "WORK", 12 },
	{ "flags" },
};

void pause_print(const struct pause *pause)
{
	static struct row_type type = ROW_TYPE("pause", columns, "TIME,PID,TID,RUNTIME,KIND,PAUSE");
	static bool has_printed;
	const struct value values[] = {
		value_text(pause->runtime),
		value_text(pause->kind),
		value_duration(pause->duration),
		pause->work,
		pause->flags,
	};

	if (!has_printed && pause->work.kind != VALUE_ABSENT)
		type.layout = "TIME,PID,TID,RUNTIME,KIND,PAUSE,WORK";
	has_printed = true;
	row_event(&type, &pause->origin, values);
}
