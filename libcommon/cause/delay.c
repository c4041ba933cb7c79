// SPDX-License-Identifier: MIT
/* The queue is a map, which keeps its entries in order and can drop one from the middle. */
#include "cause/delay.h"

#include "report/totals.h"

struct waiting {
	struct operation *operation;
	u64 time;
};

static void release(struct delay *delay, struct waiting *waiting)
{
	delay->release(delay->context, waiting->operation);
	operation_free(waiting->operation);
	map_remove(&delay->waiting, waiting);
}

void delay_add(struct delay *delay, const struct operation *operation)
{
	struct operation *copy = operation_copy(operation);
	struct waiting *waiting =
		copy ? map_add(&delay->waiting, &copy, sizeof(void *), sizeof(*waiting)) : NULL;

	if (!waiting) {
		operation_free(copy);
		totals.lost++;
		return;
	}
	*waiting = (struct waiting){ copy, operation_event(copy).time };
	if (delay->waiting.len > delay->limit)
		release(delay, map_oldest(&delay->waiting));
}

void delay_release_until(struct delay *delay, u64 time)
{
	struct waiting *waiting;

	while ((waiting = map_oldest(&delay->waiting)) && waiting->time <= time)
		release(delay, waiting);
	if (!waiting)
		map_free(&delay->waiting);
}
