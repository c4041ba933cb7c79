// SPDX-License-Identifier: MIT
/* What is the same for every kind of operation. */
#include "report/operation.h"

#include <stdlib.h>

#include "util/clock.h"

struct origin operation_event(const struct operation *operation)
{
	struct origin origin = operation->origin;

	origin.time = operation->outcome == OUTCOME_OPEN ? operation->start : operation->end;
	origin.time = origin.time ?: clock_now();
	return origin;
}

void operation_set_start(struct operation *operation, enum role role, u64 since, u64 returned)
{
	operation->start = since && returned ? min(since, returned) : since ?: returned;
	operation->dequeued = since && role == ROLE_SERVER ? returned : 0;
}

const char *role_name(enum role role)
{
	return role == ROLE_SERVER ? "server" : "client";
}

const char *outcome_name(enum outcome outcome)
{
	static const char *const names[] = { "complete", "aborted", "lost", "open" };

	return names[outcome];
}

struct operation *operation_copy(const struct operation *operation)
{
	const struct operation_type *type = operation->type;
	struct operation *copy = malloc(type->size);

	if (!copy)
		return NULL;
	memcpy(copy, operation, type->size);
	if (!type->unshare || type->unshare(copy))
		return copy;
	operation_free(copy);
	return NULL;
}

void operation_free(struct operation *operation)
{
	if (operation && operation->type->release)
		operation->type->release(operation);
	free(operation);
}
