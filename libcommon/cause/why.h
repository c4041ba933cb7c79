/* SPDX-License-Identifier: MIT */
/*
 * The engine of --why. It keeps the history of the traced workers: their time off the CPU from the
 * scheduler, samples of their stacks, and the jobs and calls that its caller tells it of.
 */
#pragma once

#include "cause/jobs.h"
#include "cause/pauses.h"
#include "cause/whereabouts.h"
#include "trace/session.h"

/* The row of an option table for --why. @flag points to a bool. */
#define OPT_WHY(flag)                                                                \
	{                                                                            \
		0, "why", NULL, "Split the latency into parts, and rank its causes", \
			OPT_FLAG(flag)                                               \
	}

/* It takes the place of stacks_unwind(): @others, if it has a take(), gets the stacks of events. */
struct why *why_new(struct session *session, struct stack_sink others);

/* NULL if @why is. */
struct jobs *why_jobs(struct why *why);

/* NULL if the operation's start or end is unknown. The caller releases it. */
struct explanation *why_explain(struct why *why, const struct pauses *pauses,
				const struct operation *operation);

enum opening {
	SEEN_OPENING,
	LIES_UNREAD,
	READ_BEFORE_RUN,
};

/* What an open operation is doing now. Valid until the next record or tick. */
struct whereabouts why_locate(struct why *why, const struct operation *operation,
			      enum opening opening);
