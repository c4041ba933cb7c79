// SPDX-License-Identifier: MIT
/* The folded format: a line for each stack, of frames joined by semicolons and then a weight. */
#include "profile/formats.h"
#include "report/output.h"
#include "util/escape.h"

/* flamegraph.pl and similar tools colour a frame by these suffixes. */
static const char *const suffixes[FRAME_MARK + 1] = {
	[FRAME_KERNEL] = "_[k]", [FRAME_SCRIPT] = "_[j]", [FRAME_JIT] = "_[j]"
};

static void write_node(const struct node *node, struct buf *path)
{
	size_t parent_len = path->len, from;

	buf_puts(path, path->len ? ";" : "");
	from = path->len;
	escape_text(path, node->frame->name, strlen(node->frame->name));
	for (size_t i = from; i < path->len; i++) {
		if (path->data[i] == ';')
			path->data[i] = ':';
	}
	buf_puts(path, suffixes[node->frame->kind] ?: path->len > from ? "" : "-");
	if (node->self) {
		buf_printf(output_buf(), "%s %llu\n", buf_str(path), node->self);
		output_wait_for_room();
	}
	for (const struct node *child = node->first_child; child; child = child->next_sibling)
		write_node(child, path);
	path->len = parent_len;
}

void write_folded(const struct profile *profile)
{
	struct buf path = {};

	for (const struct node *child = profile->root.first_child; child;
	     child = child->next_sibling)
		write_node(child, &path);
	buf_free(&path);
}
