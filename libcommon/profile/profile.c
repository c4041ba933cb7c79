// SPDX-License-Identifier: MIT
/* Builds the tree of a profile, and sorts it. */
#include "profile/profile.h"

#include "util/clock.h"
#include "util/vec.h"

struct edge {
	const struct node *parent;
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

const struct node *profile_child(const struct profile *profile, const struct node *parent,
				 const struct frame *frame)
{
	return map_find(&profile->nodes, &(struct edge){ parent, frame }, sizeof(struct edge));
}

struct node *node_parent(const struct node *node)
{
	return node->frame ? (struct node *)((const struct edge *)map_key(node, NULL))->parent :
			     NULL;
}

/*
 * Adds "[other]" and then @leaf under @parent. When the reserve for that is used up too, they go
 * under the root, where the limits on frames bound their number.
 */
static struct node *add_overflow(struct profile *profile, struct node *parent,
				 const struct frame *leaf)
{
	const struct frame *mark = frame_get(&profile->marks, FRAME_MARK, "[other]");
	const size_t reserve = NODES_MAX + NODES_MAX / 4;
	struct node *other = child_of(profile, parent, mark, reserve);
	struct node *node = other ? child_of(profile, other, leaf, reserve) : NULL;

	if (node)
		return node;
	other = child_of(profile, &profile->root, mark, ~0UL);
	return other ? child_of(profile, other, leaf, ~0UL) ?: other : parent;
}

static const struct frame *as_kept(const struct profile *profile, const struct frame *frame)
{
	return profile->keeps_lines ? frame : frame->merged;
}

bool profile_add_path(struct profile *profile, const struct frame *outermost,
		      const struct frame *const *frames, size_t depth, u64 weight)
{
	struct node *parent = &profile->root;
	struct node *node = child_of(profile, parent, outermost, NODES_MAX);
	bool fits;

	for (size_t i = depth; node && i--;) {
		parent = node;
		node = child_of(profile, parent, as_kept(profile, frames[i]), NODES_MAX);
	}
	fits = node;
	if (!fits)
		node = add_overflow(profile, parent,
				    depth ? as_kept(profile, frames[0]) : outermost);
	node->self += weight;
	for (; node; node = node_parent(node))
		node->weight += weight;
	return fits;
}

bool profile_add_under(struct profile *profile, const char *name, const struct stack *stack,
		       u64 weight)
{
	const struct frame *outermost = frame_get(&profile->marks, FRAME_MARK, name);

	if (stack->depth)
		tallies_add(&profile->tallies, stack->frames, stack->depth, weight);
	else
		tallies_add(&profile->tallies, &outermost, 1, weight);
	return profile_add_path(profile, outermost, stack->frames, stack->depth, weight);
}

bool profile_add(struct profile *profile, const struct origin *origin, const struct stack *stack,
		 u64 weight)
{
	return profile_add_under(profile, strndupa(origin->comm, COMM_SIZE), stack, weight);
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
		struct node *parent = node_parent(nodes.items[i]);

		nodes.items[i]->next_sibling = parent->first_child;
		parent->first_child = nodes.items[i];
	}
	vec_free(&nodes);
	return err;
}

u64 profile_nanoseconds(const struct profile *profile, u64 weight)
{
	return weight *
	       (profile->measure == MEASURE_SAMPLES ? NS_PER_SEC / profile->frequency : NS_PER_US);
}

void profile_free(struct profile *profile)
{
	map_free(&profile->nodes);
	frames_free(&profile->marks);
	tallies_free(&profile->tallies);
}
