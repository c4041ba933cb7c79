// SPDX-License-Identifier: MIT
/* Draws a profile as a flame graph. It is complete without its script, which zooms and searches. */
#include "profile/formats.h"
#include "report/output.h"
#include "util/escape.h"

#define WIDTH 1200
#define MARGIN 10
#define ROW 17
#define HEAD 58
#define FOOT 52
#define LETTER_WIDTH 7.3 /* these two are also in flame.js */
#define TEXT_INSET 3
#define NARROWEST 20000 /* a box narrower than one part in this many is left out */

__asm__(".pushsection .rodata\n"
	"flame_script: .incbin \"libcommon/profile/flame.js\"\n"
	".byte 0\n"
	".popsection");
extern const char flame_script[] __attribute__((visibility("hidden")));

static const struct {
	const char *name;
	int hue, saturation;
} kinds[] = {
	[FRAME_NATIVE] = { "native", 8, 90 },
	[FRAME_KERNEL] = { "kernel", 42, 90 },
	[FRAME_GO] = { "Go", 180, 65 },
	[FRAME_JAVASCRIPT] = { "JavaScript", 115, 55 },
	[FRAME_PYTHON] = { "Python", 200, 85 },
	[FRAME_RUBY] = { "Ruby", 330, 80 },
	[FRAME_PHP] = { "PHP", 255, 70 },
	[FRAME_JAVA] = { "Java", 75, 60 },
	[FRAME_JIT] = { "perf map", 155, 45 },
	[FRAME_UNKNOWN] = { "no name", 20, 18 },
	[FRAME_MARK] = { "thread or mark", 220, 18 },
};

struct graph {
	struct buf *out;
	u64 total;
	unsigned int depth;
};

/* At most @most characters, the last two of them dots if there are more. */
static void put_text(struct buf *out, const char *text, size_t most)
{
	struct buf safe = {};
	const char *at;
	bool is_cut;

	escape_text(&safe, text, strlen(text));
	is_cut = utf8_width(safe.data, safe.len) > most;
	most -= is_cut ? 2 : 0;
	for (at = buf_str(&safe); *at && ((*at & 0xc0) == 0x80 || most--); at++) {
		/* XML forbids U+FFFE and U+FFFF, even as references. */
		bool is_forbidden =
			starts_with(at, "\xef\xbf\xbe") || starts_with(at, "\xef\xbf\xbf");

		if (is_forbidden || strchr("<>&\"'", *at))
			buf_printf(out, "&#%d;", is_forbidden ? 0xfffd : *at);
		else
			buf_putc(out, *at);
		at += is_forbidden ? 2 : 0;
	}
	buf_puts(out, is_cut ? ".." : "");
	buf_free(&safe);
}

/* A name always gets the same shade, and neighbours mostly differ. */
static void put_colour(struct buf *out, enum frame_kind kind, const char *name)
{
	unsigned int hash = 0;

	while (*name)
		hash = hash * 31 + (u8)*name++;
	buf_printf(out, "hsl(%u,%d%%,%u%%)", kinds[kind].hue + hash % 13, kinds[kind].saturation,
		   64 + hash / 13 % 14);
}

static bool is_shown(const struct graph *graph, const struct node *node)
{
	return node->weight * NARROWEST >= graph->total;
}

static unsigned int depth_of(const struct graph *graph, const struct node *node)
{
	unsigned int depth = 0;

	for (const struct node *child = node->first_child; child; child = child->next_sibling) {
		if (is_shown(graph, child))
			depth = max(depth, 1 + depth_of(graph, child));
	}
	return depth;
}

/* Draws the node, and above it all that it calls. */
static void put_boxes(const struct graph *graph, const struct node *node, u64 start,
		      unsigned int level)
{
	double scale = (double)(WIDTH - 2 * MARGIN) / (double)graph->total;
	double x = MARGIN + (double)start * scale, width = (double)node->weight * scale;
	unsigned int y = HEAD + (graph->depth - level) * ROW;
	enum frame_kind kind = node->frame ? node->frame->kind : FRAME_MARK;
	int letters = (int)((width - 2 * TEXT_INSET) / LETTER_WIDTH);
	struct buf *out = graph->out, name = {};

	if (node->frame)
		frame_describe(&name, node->frame);
	else
		buf_puts(&name, "all");
	buf_printf(out, "<g data-start=\"%llu\" data-samples=\"%llu\" data-level=\"%u\"><title>",
		   start, node->weight, level);
	put_text(out, buf_str(&name), ~0UL);
	buf_printf(
		out,
		"\n%llu sample%s, %.2f%%, %s</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"",
		node->weight, plural(node->weight),
		100.0 * (double)node->weight / (double)graph->total, kinds[kind].name, x, y, width,
		ROW - 1);
	put_colour(out, kind, buf_str(&name));
	buf_printf(out, "\"/><text x=\"%.2f\" y=\"%u\">", x + TEXT_INSET, y + ROW - 5);
	if (letters >= 3)
		put_text(out, buf_str(&name), letters);
	buf_free(&name);
	buf_puts(out, "</text></g>\n");
	output_wait_for_room();
	for (const struct node *child = node->first_child; child; child = child->next_sibling) {
		if (is_shown(graph, child))
			put_boxes(graph, child, start, level + 1);
		start += child->weight;
	}
}

static void put_head(struct buf *out, const char *title, unsigned int height)
{
	buf_printf(
		out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\" font-family=\"monospace\" font-size=\"12\">\n"
		"<style>#boxes g, .button { cursor: pointer } #boxes text { pointer-events: none }\n"
		"#boxes g:hover rect { stroke: #000; stroke-width: .6 } .found rect { fill: #e879f9 }\n"
		".caller { opacity: .55 } .hidden { display: none } .button { fill: #1d4ed8 }</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text x=\"%d\" y=\"22\" font-size=\"15\" font-weight=\"bold\">",
		WIDTH, height, WIDTH, height, MARGIN);
	put_text(out, title, 125);
	buf_printf(
		out,
		"</text>\n<text id=\"search\" class=\"button\" x=\"%d\" y=\"44\">Search (/)</text>\n"
		"<text id=\"reset\" class=\"button hidden\" x=\"%d\" y=\"44\">Reset (Esc)</text>\n"
		"<text id=\"found\" x=\"%d\" y=\"44\" text-anchor=\"end\"/>\n"
		"<text id=\"details\" x=\"%d\" y=\"%u\"/>\n",
		MARGIN, MARGIN + 100, WIDTH - MARGIN, MARGIN, height - FOOT + 18);
}

static void put_legend(struct buf *out, unsigned int y)
{
	for (enum frame_kind kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
		buf_printf(out, "<rect x=\"%u\" y=\"%u\" width=\"12\" height=\"12\" fill=\"",
			   MARGIN + kind * 105, y);
		put_colour(out, kind, "");
		buf_printf(out, "\"/><text x=\"%u\" y=\"%u\">%s</text>\n", MARGIN + kind * 105 + 17,
			   y + 10, kinds[kind].name);
	}
}

void write_svg(const struct profile *profile, const char *title)
{
	const struct node *root = &profile->root;
	struct graph graph = { output_buf(), root->weight };
	unsigned int height;

	graph.depth = depth_of(&graph, root);
	height = HEAD + (graph.depth + 1) * ROW + FOOT;
	put_head(graph.out, title, height);
	put_legend(graph.out, height - 22);
	buf_puts(graph.out, "<g id=\"boxes\">\n");
	if (graph.total)
		put_boxes(&graph, root, 0, 0);
	buf_printf(graph.out, "</g>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
}
