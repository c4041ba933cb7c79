// SPDX-License-Identifier: MIT
/* Follows one pause from its beginning to its end, and sends it on. */
#include "runtime/collector.h"

#include "report/totals.h"

#define KINDS_MAX 64

void pause_begin(struct collector *collector, const struct hook_hit *hit, const char *kind)
{
	totals.unpaired += in_pause(collector) && !collector->is_internal;
	collector->pause.operation =
		(struct operation){ &pause_type, *hit->origin, .start = hit->origin->time,
				    .outcome = OUTCOME_OPEN };
	collector->pause.first_tid = hit->origin->tid;
	collector->pause.kind = kind;
}

void pause_end(struct collector *collector, const struct hook_hit *hit)
{
	struct operation *operation = &collector->pause.operation;

	if (in_pause(collector) && operation->start <= hit->origin->time) {
		operation->origin = *hit->origin;
		operation->end = hit->origin->time;
		operation->outcome = OUTCOME_COMPLETE;
		sink_send(collector->sink, operation);
	} else {
		totals.unpaired += !collector->is_internal;
	}
	pause_cancel(collector);
}

void pause_cancel(struct collector *collector)
{
	collector->pause.operation.start = 0;
}

const char *pause_intern_kind(struct collector *collector, const char *kind, size_t len)
{
	struct map *kinds = collector->kinds;
	void *entry = kinds->len < KINDS_MAX ? map_ensure(kinds, kind, len, 0) :
					       map_find(kinds, kind, len);

	return entry && len ? map_key(entry, NULL) : NULL;
}

bool call_begins(struct collector *collector, const struct hook_hit *hit)
{
	if (in_pause(collector) && hit->stack_pointer < collector->call_sp)
		return false;
	collector->call_sp = hit->stack_pointer;
	return true;
}

bool call_ends(const struct collector *collector, const struct hook_hit *hit)
{
	return in_pause(collector) && hit->stack_pointer == collector->call_sp;
}
