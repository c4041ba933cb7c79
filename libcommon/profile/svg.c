// SPDX-License-Identifier: MIT
/* Draws a profile as a flame graph. It is complete without its script, which zooms and searches. */
#include <math.h>

#include "profile/baseline.h"
#include "profile/formats.h"
#include "report/format.h"
#include "report/output.h"
#include "util/escape.h"

#define WIDTH 1200
#define MARGIN 10
#define ROW 17
#define HEAD 36
#define FOOT 74
#define LETTER_WIDTH 7.3 /* these two are also in flame.js */
#define TEXT_INSET 3
#define LEGEND_STEP 105
#define FULL_CHANGE 25.0 /* the change in percentage points that has the deepest colour */
#define NARROWEST 20000	 /* a box narrower than one part in this many is left out */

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
	const struct profile *profile;
	struct baseline *baseline; /* or NULL */
	u64 total;
	unsigned int depth;
};

struct box {
	const struct node *node;
	const struct node *before; /* its match in the baseline, or NULL */
	u64 start;		   /* the weight to its left */
	unsigned int level;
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

/* Red for a share that grew and blue for one that shrank; a square root shows small changes. */
static void put_change_colour(struct buf *out, double points)
{
	double strength = sqrt(fmin(fabs(points) / FULL_CHANGE, 1));

	buf_printf(out, "hsl(%d,%.0f%%,%.0f%%)", points < 0 ? 215 : 0, 90 * sqrt(strength),
		   90 - 28 * strength);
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

static double share_of(const struct graph *graph, const struct box *box)
{
	return 100.0 * (double)box->node->weight / (double)graph->total;
}

static double share_before(const struct graph *graph, const struct box *box)
{
	return box->before ? 100.0 * (double)box->before->weight /
				     (double)graph->baseline->profile.root.weight :
			     0;
}

static void put_figures(const struct graph *graph, const struct box *box)
{
	u64 weight = box->node->weight;
	struct buf *out = graph->out;

	if (graph->profile->measure == MEASURE_SAMPLES)
		buf_printf(out, "%llu sample%s", weight, plural(weight));
	else
		format_duration(out, (double)profile_nanoseconds(graph->profile, weight));
	buf_printf(out, ", %.2f%%", share_of(graph, box));
	if (box->before)
		buf_printf(out, " (was %.2f%%)", share_before(graph, box));
	else if (graph->baseline)
		buf_puts(out, " (new)");
}

static void put_box(const struct graph *graph, const struct box *box)
{
	const struct node *node = box->node;
	double scale = (double)(WIDTH - 2 * MARGIN) / (double)graph->total;
	double x = MARGIN + (double)box->start * scale, width = (double)node->weight * scale;
	unsigned int y = HEAD + (graph->depth - box->level) * ROW;
	enum frame_kind kind = node->frame ? node->frame->kind : FRAME_MARK;
	int letters = (int)((width - 2 * TEXT_INSET) / LETTER_WIDTH);
	struct buf *out = graph->out, name = {};

	if (node->frame)
		frame_describe(&name, node->frame);
	else
		buf_puts(&name, "all");
	buf_printf(out, "<g data-start=\"%llu\" data-samples=\"%llu\" data-level=\"%u\"><title>",
		   box->start, node->weight, box->level);
	put_text(out, buf_str(&name), ~0UL);
	buf_putc(out, '\n');
	put_figures(graph, box);
	buf_printf(out,
		   ", %s</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"",
		   kinds[kind].name, x, y, width, ROW - 1);
	if (graph->baseline)
		put_change_colour(out, share_of(graph, box) - share_before(graph, box));
	else
		put_colour(out, kind, node->frame ? node->frame->name : "");
	buf_printf(out, "\"/><text x=\"%.2f\" y=\"%u\">", x + TEXT_INSET, y + ROW - 5);
	if (letters >= 3)
		put_text(out, buf_str(&name), letters);
	buf_puts(out, "</text></g>\n");
	buf_free(&name);
}

/* Draws the box, and above it all that it calls. */
static void put_boxes(const struct graph *graph, const struct box *box)
{
	struct box child = { box->node->first_child, NULL, box->start, box->level + 1 };

	put_box(graph, box);
	output_wait_for_room();
	for (; child.node; child.node = child.node->next_sibling) {
		if (is_shown(graph, child.node)) {
			child.before =
				baseline_child(graph->baseline, box->before, child.node->frame);
			put_boxes(graph, &child);
		}
		child.start += child.node->weight;
	}
}

static void put_head(struct buf *out, const char *title, unsigned int height)
{
	unsigned int controls = height - FOOT + 38;

	buf_printf(
		out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\" font-family=\"monospace\" font-size=\"12\">\n"
		"<style>#boxes g, .button { cursor: pointer } #boxes text { pointer-events: none }\n"
		"#boxes g:hover rect { stroke: #000; stroke-width: .6 } .found rect { fill: #e879f9 }\n"
		".searching g:not(.found) { opacity: .35 }\n"
		".caller { opacity: .55 } .hidden { display: none } .button { fill: #1d4ed8 }</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text x=\"%d\" y=\"22\" font-size=\"15\" font-weight=\"bold\">",
		WIDTH, height, WIDTH, height, MARGIN);
	put_text(out, title, 125);
	buf_printf(
		out,
		"</text>\n<text id=\"search\" class=\"button\" x=\"%d\" y=\"%u\">Search (/)</text>\n"
		"<text id=\"reset\" class=\"button hidden\" x=\"%d\" y=\"%u\">Reset (Esc)</text>\n"
		"<text id=\"found\" x=\"%d\" y=\"%u\" text-anchor=\"end\"/>\n"
		"<text id=\"details\" x=\"%d\" y=\"%u\"/>\n",
		MARGIN, controls, MARGIN + 100, controls, WIDTH - MARGIN, controls, MARGIN,
		height - FOOT + 18);
}

static void put_swatch(struct buf *out, unsigned int x, unsigned int y, const char *label,
		       struct buf *colour)
{
	buf_printf(out,
		   "<rect x=\"%u\" y=\"%u\" width=\"12\" height=\"12\" fill=\"%s\"/>"
		   "<text class=\"legend\" x=\"%u\" y=\"%u\">%s</text>\n",
		   x, y, buf_str(colour), x + 17, y + 10, label);
	buf_free(colour);
}

/* Lists the kinds of frame that the profile has. */
static void put_legend(const struct graph *graph, unsigned int y)
{
	bool has_kind[ARRAY_SIZE(kinds)] = {};
	unsigned int x = MARGIN;

	map_for_each(struct node, node, &graph->profile->nodes)
		has_kind[node->frame->kind] = true;
	for (enum frame_kind kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
		struct buf colour = {};

		if (!has_kind[kind])
			continue;
		put_colour(&colour, kind, "");
		put_swatch(graph->out, x, y, kinds[kind].name, &colour);
		x += LEGEND_STEP;
	}
}

static void put_change_legend(struct buf *out, unsigned int y)
{
	static const struct {
		const char *label;
		double points;
	} steps[] = { { "-25 points", -25 },
		      { "-5 points", -5 },
		      { "same share", 0 },
		      { "+5 points", 5 },
		      { "+25 points", 25 } };

	for (unsigned int i = 0; i < ARRAY_SIZE(steps); i++) {
		struct buf colour = {};

		put_change_colour(&colour, steps[i].points);
		put_swatch(out, MARGIN + i * LEGEND_STEP, y, steps[i].label, &colour);
	}
}

void write_svg(const struct profile *profile, const char *title, struct baseline *baseline)
{
	const struct node *root = &profile->root;
	struct graph graph = { output_buf(), profile, baseline, root->weight };
	unsigned int height;

	graph.depth = depth_of(&graph, root);
	height = HEAD + (graph.depth + 1) * ROW + FOOT;
	put_head(graph.out, title, height);
	if (baseline)
		put_change_legend(graph.out, height - 22);
	else
		put_legend(&graph, height - 22);
	buf_puts(graph.out, "<g id=\"boxes\">\n");
	if (graph.total)
		put_boxes(&graph, &(struct box){ root, baseline ? &baseline->profile.root : NULL });
	buf_printf(graph.out, "</g>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
}
