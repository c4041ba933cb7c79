// SPDX-License-Identifier: MIT
/* A line for each stack: its frames from the outermost, with semicolons between, and a count. */
#include "formats.h"
#include "report/output.h"
#include "util/escape.h"

/* The usual tools take these endings for the kinds of frame, and colour by them. */
static const char *const endings[FRAME_MARK + 1] = {
	[FRAME_KERNEL] = "_[k]", [FRAME_JAVASCRIPT] = "_[j]", [FRAME_JIT] = "_[j]"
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
	buf_puts(path, endings[node->frame->kind] ?: path->len > from ? "" : "-");
	if (node->own) {
		buf_printf(output_buf(), "%s %llu\n", buf_str(path), node->own);
		output_wait_for_room();
	}
	for (const struct node *child = node->first_child; child; child = child->next_sibling)
		write_node(child, path);
	path->len = parent_len;
}

void write_folded(const struct node *root, const char *title __maybe_unused)
{
	struct buf path = {};

	for (const struct node *child = root->first_child; child; child = child->next_sibling)
		write_node(child, &path);
	buf_free(&path);
}
