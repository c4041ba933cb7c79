// SPDX-License-Identifier: MIT
/* The tree of routes: a node for each prefix, and candidates for the values that were folded. */
#include "proto/http/route_tree.h"

#include "proto/http/route.h"

#define PATIENCE_MAX 256

/* Nodes and candidates are keyed by their parent's id and then their segment. */
struct route_node {
	u64 id, hits;
	struct route_node *first_child, *next_sibling;
	unsigned int children;
	unsigned int kept;	   /* the children that survived the last fold */
	unsigned int idle_periods; /* since a value was last folded */
	unsigned int patience;	   /* so many unfold it; doubles with each fold, to stop flapping */
	bool is_folded;
	bool is_wildcard;
};

static const struct slice wildcard = { "*", 1 };

static struct slice key_of(struct route_tree *tree, u64 parent_id, struct slice segment)
{
	tree->key.len = 0;
	buf_add(&tree->key, &parent_id, sizeof(parent_id));
	buf_add(&tree->key, segment.data, segment.len);
	return slice_of(&tree->key);
}

/* Returns the hits of a folded value. The one that was seen longest ago makes room. */
static u64 *candidate_get(struct route_tree *tree, struct slice key)
{
	u64 *hits = map_find(&tree->candidates, key.data, key.len);

	if (hits) {
		map_touch(&tree->candidates, hits);
		return hits;
	}
	if (tree->candidates.len == ROUTE_CANDIDATES_MAX)
		map_remove(&tree->candidates, map_oldest(&tree->candidates));
	return map_add(&tree->candidates, key.data, key.len, sizeof(*hits));
}

/* Removes the child that @link points to, with all below it. */
static void remove_child(struct route_tree *tree, struct route_node *parent,
			 struct route_node **link)
{
	struct route_node *node = *link;

	while (node->first_child)
		remove_child(tree, node, &node->first_child);
	*link = node->next_sibling;
	parent->children--;
	map_remove(&tree->nodes, node);
}

/* Turns a child into a candidate, which keeps its hits. */
static void demote(struct route_tree *tree, struct route_node *parent, struct route_node **link)
{
	struct slice key;
	u64 *hits;

	key.data = map_key(*link, &key.len);
	hits = candidate_get(tree, key);
	if (hits)
		*hits = (*link)->hits;
	remove_child(tree, parent, link);
	tree->folds++;
}

static struct route_node **rarest_child(struct route_node *parent)
{
	struct route_node **rarest = NULL;

	for (struct route_node **link = &parent->first_child; *link;
	     link = &(*link)->next_sibling) {
		if (!(*link)->is_wildcard && (!rarest || (*link)->hits < (*rarest)->hits))
			rarest = link;
	}
	return rarest;
}

static void fold(struct route_tree *tree, struct route_node *node)
{
	for (struct route_node **link; (link = rarest_child(node));) {
		if ((*link)->hits >= ROUTE_STEADY_HITS && node->children <= ROUTE_STEADY_MAX)
			break;
		demote(tree, node, link);
	}
	node->is_folded = true;
	node->idle_periods = 0;
	node->patience = min(2 * node->patience, PATIENCE_MAX) ?: 1;
}

static void unfold(struct route_tree *tree, struct route_node *node)
{
	struct route_node **link = &node->first_child;

	while (*link && !(*link)->is_wildcard)
		link = &(*link)->next_sibling;
	if (*link)
		remove_child(tree, node, link);
	node->is_folded = false;
	node->kept = node->children;
}

static struct route_node *child_get(struct route_tree *tree, struct route_node *parent,
				    struct slice segment)
{
	struct slice key = key_of(tree, parent->id, segment);
	struct route_node *node = map_ensure(&tree->nodes, key.data, key.len, sizeof(*node));

	if (node && !node->id) {
		*node = (struct route_node){ ++tree->last_id, .next_sibling = parent->first_child,
					     .is_wildcard = slice_is(segment, "*") };
		parent->first_child = node;
		parent->children++;
	}
	return node;
}

/*
 * Counts @hits on a folded value, whose @key is given. If that earns it a node, returns true with
 * its @earlier hits. When the parent is full, it must have twice the hits of the child it replaces.
 */
static bool promote(struct route_tree *tree, struct route_node *parent, struct slice key, u64 hits,
		    u64 *earlier)
{
	u64 *candidate = hits ? candidate_get(tree, key) : NULL, total;
	struct route_node **rarest = NULL;

	if (!candidate)
		return false;
	total = *candidate += hits;
	if (total < ROUTE_STEADY_HITS)
		return false;
	if (parent->children > ROUTE_STEADY_MAX) {
		rarest = total % ROUTE_STEADY_HITS ? NULL : rarest_child(parent);
		if (!rarest || total <= 2 * (*rarest)->hits)
			return false;
	}
	map_remove(&tree->candidates, candidate);
	if (rarest)
		demote(tree, parent, rarest);
	*earlier = total - hits;
	return true;
}

/* Returns the node of @segment, or that of "*" if it is folded. */
static struct route_node *descend(struct route_tree *tree, struct route_node *parent,
				  struct slice segment, u64 hits)
{
	struct slice key = key_of(tree, parent->id, segment);
	struct route_node *node = map_find(&tree->nodes, key.data, key.len);
	u64 earlier = 0;

	if (node)
		return node;
	if (!parent->is_folded && parent->children >= parent->kept + ROUTE_FANOUT_MAX)
		fold(tree, parent);
	if (parent->is_folded && !promote(tree, parent, key, hits, &earlier)) {
		parent->idle_periods = hits ? 0 : parent->idle_periods;
		segment = wildcard;
	}
	node = child_get(tree, parent, segment);
	if (node)
		node->hits += earlier;
	return node;
}

static void prune(struct route_tree *tree, struct route_node *node, u64 fewest_hits)
{
	for (struct route_node **link = &node->first_child; *link;) {
		if ((*link)->hits < fewest_hits) {
			remove_child(tree, node, link);
		} else {
			prune(tree, *link, fewest_hits);
			link = &(*link)->next_sibling;
		}
	}
}

int route_fold(struct route_tree *tree, struct buf *folded, struct slice route, u64 hits)
{
	struct route_node *node = map_ensure(&tree->nodes, "", 0, sizeof(*node));
	bool is_steady = true;

	/* A route has at most one segment for each byte. */
	if (node && tree->nodes.len + route.len > ROUTE_NODES_MAX) {
		for (u64 fewest = 2; tree->nodes.len > ROUTE_NODES_MAX / 2; fewest *= 2)
			prune(tree, node, fewest);
	}
	while (node && route.len) {
		struct slice segment = path_next_segment(&route, folded);

		node = descend(tree, node, segment, hits);
		if (!node)
			break;
		node->hits += hits;
		is_steady &= !node->is_wildcard && node->hits >= ROUTE_STEADY_HITS;
		segment = node->is_wildcard ? wildcard : segment;
		buf_add(folded, segment.data, segment.len);
	}
	return node && !folded->failed && !tree->key.failed ? is_steady : -ENOMEM;
}

/* What is steady stays so. */
static void decay(u64 *hits)
{
	if (*hits > ROUTE_STEADY_HITS)
		*hits = max(*hits - *hits / 8, ROUTE_STEADY_HITS);
}

static void age_node(struct route_tree *tree, struct route_node *node)
{
	decay(&node->hits);
	if (node->is_folded && node->idle_periods++ >= node->patience)
		unfold(tree, node);
	for (struct route_node *child = node->first_child; child; child = child->next_sibling)
		age_node(tree, child);
}

void route_tree_age(struct route_tree *tree)
{
	if (tree->nodes.len)
		age_node(tree, map_oldest(&tree->nodes));
	map_for_each(u64, hits, &tree->candidates)
		decay(hits);
}

void route_tree_free(struct route_tree *tree)
{
	map_free(&tree->nodes);
	map_free(&tree->candidates);
	buf_free(&tree->key);
}
