/* SPDX-License-Identifier: MIT */
/* A profile: weighted stacks, merged into a tree of callers and callees. */
#pragma once

#include "profile/tally.h"

/* Past this many nodes, the new callers in a stack become one "[other]". Its leaf is kept. */
#define NODES_MAX 150000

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
	bool keeps_lines;    /* otherwise a function's lines are one node */
	u64 frequency;	     /* of the samples, in hertz */
	u64 start, duration; /* of the run; set before it is written */
	u64 requests;	     /* if not 0, the weights are the latency of so many requests */

	struct node root;
	struct map nodes;    /* by parent and frame */
	struct frames marks; /* the names of threads, and "[other]" */
	struct tallies tallies;
};

/* Adds @stack under its thread's name. Returns whether there was room for all of it. */
bool profile_add(struct profile *profile, const struct origin *origin, const struct stack *stack,
		 u64 weight);

/* The same under any @name. */
bool profile_add_under(struct profile *profile, const char *name, const struct stack *stack,
		       u64 weight);

/* Adds only to the tree. @frames are innermost first, and @outermost is the root's child. */
bool profile_add_path(struct profile *profile, const struct frame *outermost,
		      const struct frame *const *frames, size_t depth, u64 weight);

/* NULL if there is none. */
const struct node *profile_child(const struct profile *profile, const struct node *parent,
				 const struct frame *frame);

/* NULL for the root. */
struct node *node_parent(const struct node *node);

/* Call once, after the last stack: links the children of each node, in the order of their names. */
int profile_link(struct profile *profile);

/* The time that @weight stands for. */
u64 profile_nanoseconds(const struct profile *profile, u64 weight);

void profile_free(struct profile *profile);
