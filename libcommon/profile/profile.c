// SPDX-License-Identifier: MIT
/* Builds the tree of a profile, sorts it, and lists its hottest functions. */
#include "profile/profile.h"

#include "util/vec.h"

struct edge {
	struct node *parent;
	const struct frame *frame;
};

/* Finds the child, or adds it if the profile has fewer than @limit nodes. */
static struct node *child_of(struct profile *profile, struct node *parent,
			     const struct frame *frame, size_t limit)
{
	const struct edge edge = { parent, frame };
	struct node *child = map_find(&profile->nodes, &edge, sizeof(edge));

	if (child || profile->nodes.len >= limit)
		return child;
	child = map_add(&profile->nodes, &edge, sizeof(edge), sizeof(*child));
	if (child)
		child->frame = frame;
	return child;
}

bool profile_add(struct profile *profile, const struct origin *origin, const struct stack *stack,
		 u64 weight)
{
	const struct frame *thread =
		frame_get(&profile->marks, FRAME_MARK, strndupa(origin->comm, COMM_SIZE));
	struct node *node = &profile->root;
	bool fits = true;

	node->weight += weight;
	for (size_t i = stack->depth + 1; fits && i--;) {
		const struct frame *frame = i == stack->depth ? thread : stack->frames[i];
		struct node *child = child_of(
			profile, node, profile->keeps_lines ? frame : frame->merged, NODES_MAX);

		fits = child;
		if (!fits)
			child = child_of(profile, node,
					 frame_get(&profile->marks, FRAME_MARK, "[other]"),
					 NODES_MAX + NODES_MAX / 4);
		if (child) {
			node = child;
			node->weight += weight;
		}
	}
	node->self += weight;
	return fits;
}

static int compare_names(const void *a, const void *b)
{
	const struct frame *first = (*(struct node *const *)a)->frame,
			   *second = (*(struct node *const *)b)->frame;

	return strcmp(first->name, second->name)	    ?:
		       (int)first->kind - (int)second->kind ?:
		       strcmp(first->file, second->file)    ?:
		       compare_numbers(first->line, second->line);
}

int profile_link(struct profile *profile)
{
	VEC(struct node *) nodes = {};
	int err = 0;

	map_for_each(struct node, node, &profile->nodes)
		err = err ?: vec_push(&nodes, node);
	vec_sort(&nodes, compare_names);
	for (size_t i = nodes.len; i--;) {
		const struct edge *edge = map_key(nodes.items[i], NULL);

		nodes.items[i]->next_sibling = edge->parent->first_child;
		edge->parent->first_child = nodes.items[i];
	}
	vec_free(&nodes);
	return err;
}

void profile_print_hottest(const struct profile *profile, size_t count)
{
	struct profile flat = {}; /* with one node for each frame */

	map_for_each(struct node, node, &profile->nodes) {
		struct node *total = node->self ? child_of(&flat, NULL, node->frame, ~0UL) : NULL;

		if (total)
			total->self += node->self;
	}
	if (flat.nodes.len)
		log_line("%7s %8s  %s", "SELF", "SAMPLES", "FUNCTION");
	while (flat.nodes.len && count--) {
		struct node *hottest = map_oldest(&flat.nodes);

		map_for_each(struct node, total, &flat.nodes)
			hottest = total->self > hottest->self ? total : hottest;
		log_line("%6.1f%% %8llu  %s%s",
			 100.0 * (double)hottest->self / (double)profile->root.weight,
			 hottest->self, hottest->frame->name,
			 hottest->frame->kind == FRAME_KERNEL ? " [kernel]" : "");
		map_remove(&flat.nodes, hottest);
	}
	profile_free(&flat);
}

void profile_free(struct profile *profile)
{
	map_free(&profile->nodes);
	frames_free(&profile->marks);
}
