/* SPDX-License-Identifier: MIT */
/*
 * What a history remembers by reference: stacks, and *labels*. A label is a few named texts, such
 * as a route's key, or a call's protocol, peer and statement. Both are interned (util/intern.h).
 */
#pragma once

#include "report/value.h"
#include "stack/stack.h"
#include "util/intern.h"

#define LABEL_VALUES_MAX 4

struct label;
struct peer_address;

struct kept_stack {
	const struct frame *own; /* the innermost of the program's own, or NULL */
	u32 end;		 /* enum stack_end */
	u32 depth;
	const struct frame *frames[];
};

/* The names of @values must last for the whole run. NULL when memory runs out. */
const struct label *label_new(const struct value *values, size_t count);

/* For a wait on a socket, in case no parser knows what it is for. NULL if it has no address. */
const struct label *label_of_peer(const struct peer_address *peer);

/* Fills in @values, which point into @label, and returns their count: 0 for NULL. */
size_t label_values(const struct label *label, struct value values[LABEL_VALUES_MAX]);

/* Leaves out the kernel's frames. NULL when memory runs out. */
const struct kept_stack *stack_keep(const struct stack *stack);

static inline struct stack stack_of_kept(const struct kept_stack *kept)
{
	return (struct stack){ kept->end, kept->depth, kept->depth,
			       (const struct frame **)kept->frames };
}
