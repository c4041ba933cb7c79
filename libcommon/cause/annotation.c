// SPDX-License-Identifier: MIT
/* In JSON, an annotation is more members. In text, it is indented lines under the row. */
#include "cause/annotation.h"

#include <stdio.h>

#include "cause/part.h"
#include "cause/wording.h"
#include "report/format.h"
#include "report/output.h"
#include "report/perfetto.h"
#include "util/escape.h"

#define CAUSES_SHOWN 3
#define SHARE_SHOWN 0.10
#define ROW_INDENT 8

/* What the results point to. */
static struct {
	struct value items[STACK_FRAMES_MAX + CAUSE_MEMBERS_MAX + CAUSES_SHOWN * CAUSE_LINES_MAX];
	size_t count;
	struct value parts[PART_COUNT];
	struct cause_members members;
	struct cause_lines lines[CAUSES_SHOWN];
	struct buf summary, escaped;
} held;

static void add(struct value value)
{
	held.items[held.count++] = value;
}

static bool fits_when_escaped(const struct buf *line)
{
	held.escaped.len = 0;
	escape_text(&held.escaped, line->data, line->len);
	return utf8_width(held.escaped.data, held.escaped.len) <= REPORT_WIDTH - ROW_INDENT;
}

static void add_lines(struct cause_lines *lines, const char *amount, const struct cause *cause)
{
	cause_word(lines, amount, cause, NULL, ROW_INDENT);
	for (size_t i = 0; i < lines->count; i++) {
		struct buf *line = &lines->lines[i];

		for (size_t width = REPORT_WIDTH - ROW_INDENT; !fits_when_escaped(line); width--)
			line_fit(line, 0, width);
		add(value_bytes(line->data, line->len, false));
	}
}

static struct value finish(struct value stack)
{
	struct value all;

	for (size_t i = 0; (stack.kind == VALUE_LIST || stack.kind == VALUE_DICT) && i < stack.len;
	     i++)
		add(stack.items[i]);
	if (stack.kind == VALUE_UNKNOWN)
		add(value_named("stack", stack));
	all = output.json ? value_dict(held.items, held.count) : value_list(held.items, held.count);
	all.cut = stack.cut;
	held.count = 0;
	return all;
}

static void add_parts_as_json(const struct explanation *explanation)
{
	for (enum part part = 0; explanation && part < PART_COUNT; part++)
		held.parts[part] =
			value_named(part_name(part), value_duration(explanation->parts[part]));
	add(value_named("parts_ns",
			explanation ? value_dict(held.parts, PART_COUNT) : value_unknown()));
	add(value_named("attribution",
			value_text(explanation ?
					   attribution_name(explanation_attribution(explanation)) :
					   NULL)));
}

static void add_parts_as_text(const struct explanation *explanation)
{
	struct causes causes = {};
	ranking_t ranking;

	held.summary.len = 0;
	for (enum part part = 0; part < PART_COUNT; part++) {
		if (explanation->parts[part] * 200 <= explanation->latency)
			continue;
		buf_add_item(&held.summary, part_name(part));
		buf_putc(&held.summary, ' ');
		format_duration(&held.summary, (double)explanation->parts[part]);
	}
	line_fit(&held.summary, 0, REPORT_WIDTH - ROW_INDENT);
	add(value_bytes(held.summary.data, held.summary.len, false));
	causes_add(&causes, explanation);
	ranking = causes_rank(&causes);
	for (size_t i = 0; i < min(ranking.len, (size_t)CAUSES_SHOWN); i++) {
		const struct cause *cause = &ranking.items[i];
		char amount[16];

		snprintf(amount, sizeof(amount), "%3.0f%%", 100 * cause->share);
		if (cause->share >= SHARE_SHOWN && (cause->reason.label || cause->stack))
			add_lines(&held.lines[i], amount, cause);
	}
	vec_free(&ranking);
	causes_free(&causes);
}

struct value annotate_ended(const struct operation *operation, struct value stack)
{
	if (output.json)
		add_parts_as_json(operation->explanation);
	else if (operation->explanation)
		add_parts_as_text(operation->explanation);
	return finish(stack);
}

struct value annotate_open(const struct whereabouts *where, struct value stack)
{
	const struct cause cause = cause_of_whereabouts(where);

	if (!output.json) {
		add_lines(&held.lines[0], " now", &cause);
		return finish(stack);
	}
	/* Where it is now takes the place of where it began. */
	cause_describe(&held.members, &cause);
	return finish(value_dict(held.members.items, held.members.count));
}

void annotate_slice(const struct operation *operation)
{
	const struct explanation *explanation = operation->explanation;

	if (!explanation)
		return;
	vec_for_each(stretch, &explanation->stretches) {
		const struct reason *reason = &explanation->portions.items[stretch->portion].reason;
		struct value values[LABEL_VALUES_MAX];
		size_t count = label_values(reason->label, values);

		perfetto_nest(operation, stretch->start, stretch->end,
			      (struct value[]){ value_text(part_name(reason->part)),
						count ? values[count - 1] : (struct value){} },
			      count ? value_dict(values, count) : (struct value){});
	}
}
