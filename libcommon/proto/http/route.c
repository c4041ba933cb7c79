// SPDX-License-Identifier: MIT
/* Templates, ids in paths, and the tree that folds segments with too many values. */
#include "proto/http/route.h"

#include <ctype.h>

/* A value with this many hits when its siblings are folded is taken for a route of its own. */
#define STEADY_HITS 16

/* Keyed by the route up to and including a segment. */
struct route_node {
	u64 hits;
	unsigned int children;
	bool folded;
};

static size_t span_without(struct slice text, const char *stops)
{
	size_t len = 0;

	while (len < text.len && (!text.data[len] || !strchr(stops, text.data[len])))
		len++;
	return len;
}

bool url_has_query(struct slice url)
{
	return span_without(url, "?#") < url.len;
}

struct slice url_path(struct slice url)
{
	const char *host, *path;

	url.len = span_without(url, "?#");
	if (!url.len || url.data[0] == '/')
		return url;
	host = memmem(url.data, url.len, "://", 3);
	if (!host)
		return url;
	path = memchr(host + 3, '/', url.data + url.len - host - 3);
	return path ? (struct slice){ path, url.data + url.len - path } : (struct slice){ "/", 1 };
}

/* Takes the next segment off @path, and copies the slash before it to @out unless that is NULL. */
static struct slice next_segment(struct slice *path, struct buf *out)
{
	size_t slash = path->data[0] == '/';
	struct slice segment = { path->data + slash, path->len - slash };
	const char *end = memchr(segment.data, '/', segment.len);

	if (out)
		buf_add(out, "/", slash);
	if (end)
		segment.len = end - segment.data;
	*path = (struct slice){ segment.data + segment.len, path->len - slash - segment.len };
	return segment;
}

static bool segment_matches(struct slice pattern, struct slice segment)
{
	if (slice_is(pattern, "*") || (pattern.len > 1 && strchr(":{", pattern.data[0])))
		return segment.len > 0;
	return pattern.len == segment.len && memcmp(pattern.data, segment.data, segment.len) == 0;
}

static bool template_matches(const char *text, struct slice path)
{
	struct slice template = { text, strlen(text) };

	while (template.len) {
		if (slice_is(template, "/**"))
			return true;
		if (!path.len ||
		    !segment_matches(next_segment(&template, NULL), next_segment(&path, NULL)))
			return false;
	}
	return !path.len;
}

/* A number or date; a hash or UUID; or a long token, in which digits and letters keep mixing. */
static bool looks_like_id(struct slice segment)
{
	size_t digits = 0, hex = 0, dashes = 0, runs = 0;

	for (size_t i = 0; i < segment.len; i++) {
		u8 c = segment.data[i];

		if (!isalnum(c) && c != '-' && c != '_' && c != '=')
			return false;
		digits += !!isdigit(c);
		hex += !!isxdigit(c);
		dashes += c == '-';
		runs += isdigit(c) && (i == 0 || !isdigit((u8)segment.data[i - 1]));
	}
	if (!digits)
		return false;
	return digits + dashes == segment.len || (hex + dashes == segment.len && hex >= 8) ||
	       (segment.len >= 16 && runs >= 3);
}

bool route_of(struct buf *route, struct slice url, const strings_t *templates)
{
	struct slice path = url_path(url);

	vec_for_each(template, templates) {
		if (template_matches(*template, path)) {
			buf_puts(route, *template);
			return true;
		}
	}
	while (path.len) {
		struct slice segment = next_segment(&path, route);

		if (looks_like_id(segment))
			buf_puts(route, ":id");
		else
			buf_add(route, segment.data, segment.len);
	}
	return false;
}

/* Forgets the rare children of @parent, and all that lies below them. */
static void fold_children(struct route_tree *tree, struct route_node *parent)
{
	size_t len;
	const char *prefix = map_key(parent, &len);

	/* A node is newer than its parent, so by its turn the parent has stayed or gone. */
	map_for_each(struct route_node, node, &tree->nodes) {
		struct slice key, below;
		const struct route_node *child;

		key.data = map_key(node, &key.len);
		if (key.len <= len || memcmp(key.data, prefix, len) != 0 ||
		    (len && key.data[len] != '/'))
			continue;
		below = (struct slice){ key.data + len, key.len - len };
		next_segment(&below, NULL);
		child = map_find(&tree->nodes, key.data, key.len - below.len);
		if (!child || child->hits < STEADY_HITS)
			map_remove(&tree->nodes, node);
	}
	parent->folded = true;
	tree->folds++;
}

/* Appends @segment or "*" to the route that begins at @start in @out, and returns its node. */
static struct route_node *descend(struct route_tree *tree, struct route_node *parent,
				  struct buf *out, size_t start, struct slice segment)
{
	size_t before = out->len;
	struct route_node *node;

	buf_add(out, segment.data, segment.len);
	node = map_find(&tree->nodes, buf_str(out) + start, out->len - start);
	if (node)
		return node;
	if (!parent->folded && parent->children == ROUTE_FANOUT_MAX)
		fold_children(tree, parent);
	if (parent->folded) {
		out->len = before;
		buf_putc(out, '*');
		node = map_find(&tree->nodes, buf_str(out) + start, out->len - start);
	}
	if (node || tree->nodes.len >= ROUTE_NODES_MAX)
		return node;
	parent->children++;
	return map_add(&tree->nodes, buf_str(out) + start, out->len - start, sizeof(*node));
}

int route_fold(struct route_tree *tree, struct buf *folded, struct slice route, u64 hits)
{
	struct route_node *node = map_ensure(&tree->nodes, "", 0, sizeof(*node));
	size_t start = folded->len;

	while (node && route.len) {
		node = descend(tree, node, folded, start, next_segment(&route, folded));
		if (node)
			node->hits += hits;
	}
	return node && !folded->failed ? 0 : -ENOSPC;
}

void route_tree_free(struct route_tree *tree)
{
	map_free(&tree->nodes);
}
