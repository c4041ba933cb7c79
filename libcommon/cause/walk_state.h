/* SPDX-License-Identifier: MIT */
/* Where a walk stands, for cause/walk.c and the files that help with its steps. */
#pragma once

#include "cause/activity.h"
#include "cause/explanation.h"

struct walk {
	const struct pauses *pauses;
	struct explanation *result;
	u64 time;
	enum attribution attribution; /* of the steps that follow, at best */
	bool has_met_unknown;	      /* some of the time was outside the history */
	const struct history *history;
	bool is_handed_off;  /* the steps that follow are; see cause/handoffs.h */
	bool has_handed_off; /* earlier steps were */
	const struct kept_stack *handed_off_by; /* the loop's stack as it did so, if sampled */

	/* Private. */
	const struct entry *counted_call;
	u32 steps, delegations;
};

static inline u64 walk_start(const struct walk *walk)
{
	return walk->time - walk->result->latency;
}
