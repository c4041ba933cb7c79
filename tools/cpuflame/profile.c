// SPDX-License-Identifier: MIT
#include "profile.h"

struct edge {
	const struct node *parent;
	const struct frame *frame;
};

static struct map nodes; /* by struct edge */
static struct node root;

static struct node *child_of(struct node *parent, const struct frame *frame, size_t limit)
{
	const struct edge edge = { parent, frame };
	struct node *child = map_find(&nodes, &edge, sizeof(edge));

	if (child || nodes.len >= limit)
		return child;
	child = map_add(&nodes, &edge, sizeof(edge), sizeof(*child));
	if (child) {
		*child = (struct node){ .frame = frame, .next_sibling = parent->first_child };
		parent->first_child = child;
	}
	return child;
}

bool profile_add(const struct origin *origin, const struct stack *stack)
{
	const struct frame *thread = frame_get(FRAME_MARK, "%.*s", COMM_SIZE, origin->comm);
	struct node *node = &root, *child = &root;

	for (size_t left = stack->depth + 1; child && left--;) {
		node->samples++;
		child = child_of(node, left == stack->depth ? thread : stack->frames[left],
				 NODES_MAX);
		node = child ?: node;
	}
	if (child) {
		node->samples++;
	} else {
		struct node *other =
			child_of(node, frame_get(FRAME_MARK, "[other]"), NODES_MAX + NODES_MAX / 4);

		if (other)
			other->samples++;
		node = other ?: node;
	}
	node->own++;
	return child;
}

static int compare_names(const void *a, const void *b)
{
	const struct frame *first = (*(struct node *const *)a)->frame,
			   *second = (*(struct node *const *)b)->frame;

	return strcmp(first->name, second->name) ?: (int)first->kind - (int)second->kind;
}

static void sort_children(struct node *node)
{
	VEC(struct node *) children = {};
	struct node **link = &node->first_child;

	for (struct node *child = node->first_child; child; child = child->next_sibling) {
		if (vec_push(&children, child))
			goto out; /* any order will do */
	}
	vec_sort(&children, compare_names);
	vec_for_each(child, &children) {
		*link = *child;
		link = &(*child)->next_sibling;
	}
	*link = NULL;
out:
	vec_free(&children);
}

const struct node *profile_root(void)
{
	sort_children(&root);
	map_for_each(struct node, node, &nodes)
		sort_children(node);
	return &root;
}

void profile_print_hottest(size_t count)
{
	struct map totals = {}; /* by frame */

	map_for_each(struct node, node, &nodes) {
		struct node *total = node->own ? map_ensure(&totals, &node->frame, sizeof(void *),
							    sizeof(*total)) :
						 NULL;

		if (total) {
			total->frame = node->frame;
			total->own += node->own;
		}
	}
	if (totals.len)
		log_line("%7s %8s  %s", "SELF", "SAMPLES", "FUNCTION");
	while (totals.len && count--) {
		struct node *hottest = map_oldest(&totals);

		map_for_each(struct node, total, &totals)
			hottest = total->own > hottest->own ? total : hottest;
		log_line("%6.1f%% %8llu  %s%s", 100.0 * (double)hottest->own / (double)root.samples,
			 hottest->own, hottest->frame->name,
			 hottest->frame->kind == FRAME_KERNEL ? " [kernel]" : "");
		map_remove(&totals, hottest);
	}
	map_free(&totals);
}

void profile_free(void)
{
	map_free(&nodes);
}
