/* SPDX-License-Identifier: MIT */
/* The samples as a tree of callers and callees. */
#pragma once

#include "stack/stack.h"

/* Past this many, the part of a stack that is new becomes one "[other]". */
#define NODES_MAX 60000

struct node {
	const struct frame *frame; /* NULL at the root */
	struct node *first_child, *next_sibling;
	u64 samples; /* in it and below */
	u64 own;     /* in it alone */
};

/* Returns whether all of the stack found room. The outermost frame is the thread's name. */
bool profile_add(const struct origin *origin, const struct stack *stack);

/* With the children of each node in the order of their names. */
const struct node *profile_root(void);

/* To stderr. */
void profile_print_hottest(size_t count);

void profile_free(void);
