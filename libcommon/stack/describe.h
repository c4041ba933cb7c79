/* SPDX-License-Identifier: MIT */
/* A stack as a value, for a row. */
#pragma once

#include "report/value.h"
#include "stack/stack.h"

/* What such a value points to. All zeroes is an empty one. */
struct stack_description {
	struct buf text; /* for the caller to free, unless it has only been used for JSON */
	struct value names[STACK_FRAMES_MAX], locations[STACK_FRAMES_MAX];
	struct value location_members[STACK_FRAMES_MAX][2];
	struct value members[2];
};

/* For JSON, a dict of the members to add. For text, a list of lines. Valid until the next call. */
struct value stack_describe(struct stack_description *room, const struct stack *stack,
			    bool as_json);
