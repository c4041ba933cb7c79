/* SPDX-License-Identifier: MIT */
/* A profile: weighted stacks, merged into a tree of callers and callees. */
#pragma once

#include "stack/stack.h"

/* Past this many nodes, the part of a stack that is new becomes one "[other]". */
#define NODES_MAX 60000

struct node {
	const struct frame *frame;		 /* NULL at the root */
	struct node *first_child, *next_sibling; /* see profile_link() */
	u64 weight; /* of the stacks that pass through it or end in it */
	u64 self;   /* of those that end in it */
};

/* What a profile's weights are. */
enum measure {
	MEASURE_SAMPLES, /* samples on a CPU */
	MEASURE_OFF_CPU, /* microseconds off the CPU */
	MEASURE_WALL,	 /* microseconds on and off it */
};

/* All zeroes is an empty one. */
struct profile {
	enum measure measure;
	bool keeps_lines; /* otherwise a function's lines are one node */
	struct node root;
	struct map nodes;    /* by parent and frame */
	struct frames marks; /* the names of threads, and "[other]" */
};

/* Adds @stack under its thread's name. Returns whether there was room for all of it. */
bool profile_add(struct profile *profile, const struct origin *origin, const struct stack *stack,
		 u64 weight);

/* Call once, after the last stack: links the children of each node, in the order of their names. */
int profile_link(struct profile *profile);

/* Prints the @count functions with the most weight of their own to stderr. */
void profile_print_hottest(const struct profile *profile, size_t count);

void profile_free(struct profile *profile);
