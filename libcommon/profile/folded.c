// SPDX-License-Identifier: MIT
/* The folded format: a line for each stack, of frames joined by semicolons and then a weight. */
#include "profile/formats.h"
#include "report/output.h"
#include "util/escape.h"

void folded_put_name(struct buf *out, const struct frame *frame)
{
	struct buf name = {};
	size_t from = out->len;

	frame_describe(&name, frame);
	escape_text(out, name.data, name.len);
	buf_free(&name);
	for (size_t i = from; i < out->len; i++) {
		if (out->data[i] == ';')
			out->data[i] = ':';
	}
	/* flamegraph.pl and similar tools colour a frame by these suffixes. */
	if (frame->kind == FRAME_KERNEL)
		buf_puts(out, "_[k]");
	else if (frame->kind == FRAME_JIT || frame_kind_is_script(frame->kind))
		buf_puts(out, "_[j]");
	else if (out->len == from)
		buf_putc(out, '-');
}

static void write_node(const struct node *node, struct buf *path)
{
	size_t parent_len = path->len;

	buf_puts(path, path->len ? ";" : "");
	folded_put_name(path, node->frame);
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
