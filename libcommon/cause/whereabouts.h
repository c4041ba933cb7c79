/* SPDX-License-Identifier: MIT */
/* What an operation that is still open is doing now. */
#pragma once

#include "cause/explanation.h"
#include "cause/history.h"
#include "report/operation.h"

/* Its references are borrowed from the history. */
struct whereabouts {
	struct reason reason;
	const struct kept_stack *stack; /* may be NULL */
	enum attribution attribution;
};

/* For one that was opened during the run. */
struct whereabouts whereabouts_of(const struct history *history, const struct operation *operation);

/* For input at a socket of process @pid that lies unread, or that was read before the run. */
struct whereabouts whereabouts_of_unread(const struct history *history, u32 pid);
struct whereabouts whereabouts_of_earlier(const struct history *history, u32 pid);
