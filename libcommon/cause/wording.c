// SPDX-License-Identifier: MIT
/* A cause reads as its part, then what was waited for, and then where. */
#include "cause/wording.h"

#include <math.h>

#include "cause/part.h"
#include "util/escape.h"

#define PART_WIDTH 8
#define ELLIPSIS "…"

void line_fit(struct buf *line, size_t from, size_t width)
{
	size_t len = line->len - from;

	if (utf8_width(line->data + from, len) <= width)
		return;
	len = min(len, 4 * width);
	while (len && utf8_width(line->data + from, len) >= width)
		len = utf8_whole(line->data + from, len - 1);
	line->len = from + len;
	buf_puts(line, ELLIPSIS);
}

static void put_raw(struct buf *out, const char *before, const struct value *value)
{
	if (value->kind != VALUE_TEXT || !value->len)
		return;
	buf_puts(out, before);
	buf_add(out, value->text, value->len);
	buf_puts(out, value->cut ? ELLIPSIS : "");
}

/* Its label has the protocol, the peer, and then what was asked. */
static void put_call(struct buf *out, const struct cause *cause, const char *noun)
{
	struct value values[LABEL_VALUES_MAX] = {};
	size_t count = label_values(cause->reason.label, values), from = out->len;

	put_raw(out, "", &values[0]);
	put_raw(out, out->len > from ? " " : "", &values[1]);
	if (cause->calls >= 1.5 && noun)
		buf_printf(out, "%s%.0f times a %s", out->len > from ? ", " : "", cause->calls,
			   noun);
	for (size_t i = 2; i < count; i++)
		put_raw(out, i > 2 ? " " : ": ", &values[i]);
}

/* Its label is a key, which begins with the role. */
static void put_queue(struct buf *out, const struct reason *reason)
{
	static const char *const doing[PART_COUNT] = {
		[PART_CPU] = "behind other work",
		[PART_RUNQUEUE] = "while its thread waited for a CPU",
		[PART_GC] = "behind a GC pause",
		[PART_CALL] = "behind a call",
		[PART_LOCK] = "while its thread waited for a lock",
		[PART_DISK] = "behind a wait for the disk",
		[PART_SLEEP] = "while its thread slept",
		[PART_PEER] = "while its thread waited for a client",
	};
	struct value values[LABEL_VALUES_MAX];
	size_t count = label_values(reason->label, values);

	buf_puts(out, count ? "behind" : doing[reason->instead] ?: "");
	for (size_t i = 1; i < count; i++)
		put_raw(out, " ", &values[i]);
}

/* Without a frame of the program's own, the innermost of a script says the most. */
static const struct frame *telling_frame(const struct kept_stack *stack)
{
	for (u32 i = 0; i < stack->depth && !stack->own; i++) {
		if (frame_kind_is_script(stack->frames[i]->kind))
			return stack->frames[i];
	}
	return stack->own;
}

static void put_place(struct buf *out, const struct cause *cause)
{
	const struct frame *frame = cause->stack ? telling_frame(cause->stack) : NULL;

	if (cause->stack && !cause->stack->own && cause->reason.part == PART_CPU) {
		buf_puts(out, "in libraries and the runtime");
		return;
	}
	if (!frame || (!cause->stack->own && cause->reason.part != PART_LOCK &&
		       cause->reason.part != PART_DISK && cause->reason.part != PART_SLEEP))
		return;
	buf_printf(out, "in %s", frame->function);
	if (frame->line)
		buf_printf(out, " (%s:%u)", base_name(frame->file), frame->line);
	else if (*frame->file)
		buf_printf(out, " (%s)", base_name(frame->file));
}

static size_t width_of(const struct buf *text)
{
	return utf8_width(text->data, text->len);
}

void cause_word(struct cause_lines *out, const char *amount, const struct cause *cause,
		const char *noun, size_t margin)
{
	struct buf *first = &out->lines[0], *second = &out->lines[1], place = {}, mark = {};
	size_t indent, width = REPORT_WIDTH - margin;
	bool has_subject;

	first->len = second->len = 0;
	buf_printf(first, "%s  %-*s ", amount, PART_WIDTH, part_name(cause->reason.part));
	indent = width_of(first);
	if (cause->reason.part == PART_CALL)
		put_call(first, cause, noun);
	else if (reason_is_behind(&cause->reason))
		put_queue(first, &cause->reason);
	has_subject = width_of(first) > indent;
	put_place(&place, cause);
	if (cause->attribution != ATTRIBUTION_EXACT && cause->reason.part != PART_OTHER)
		buf_printf(&mark, "%s[%s]", has_subject || place.len ? "  " : "",
			   attribution_name(cause->attribution));
	out->count = 1;
	if (has_subject && (place.len || mark.len) &&
	    width_of(first) + strlen(", ") + width_of(&place) + mark.len > width) {
		buf_fill(second, 0, ' ', indent - (place.len ? 0 : 2));
		out->count = 2;
	} else if (has_subject && place.len) {
		buf_puts(first, ", ");
	}
	line_fit(first, 0, width);
	buf_add(&out->lines[out->count - 1], place.data, place.len);
	line_fit(&out->lines[out->count - 1], 0, width - mark.len);
	buf_add(&out->lines[out->count - 1], mark.data, mark.len);
	while (first->len && first->data[first->len - 1] == ' ')
		first->len--;
	buf_free(&place);
	buf_free(&mark);
}

void cause_lines_free(struct cause_lines *lines)
{
	array_for_each(line, lines->lines)
		buf_free(line);
}

static void add(struct cause_members *members, const char *name, struct value value)
{
	members->items[members->count++] = value_named(name, value);
}

static void add_subject(struct cause_members *members, const struct cause *cause)
{
	size_t count = label_values(cause->reason.label, members->label);

	if (reason_is_behind(&cause->reason)) {
		add(members, "behind", count ? value_dict(members->label, count) : value_unknown());
		if (cause->reason.instead)
			add(members, "behind_part", value_text(part_name(cause->reason.instead)));
	} else if (cause->reason.part == PART_CALL) {
		if (!count) {
			members->label[count++] = value_named("protocol", value_unknown());
			members->label[count++] = value_named("peer", value_unknown());
		}
		members->label[count++] =
			value_named("per_operation",
				    cause->calls ? value_float(round(cause->calls * 100) / 100) :
						   value_unknown());
		add(members, "call", value_dict(members->label, count));
	}
}

void cause_describe(struct cause_members *members, const struct cause *cause)
{
	const struct frame *own = cause->stack ? cause->stack->own : NULL;
	struct stack stack = cause->stack ? stack_of_kept(cause->stack) : (struct stack){};
	struct value described = stack_describe(&members->stack, &stack, true);

	members->count = 0;
	add(members, "part", value_text(part_name(cause->reason.part)));
	add(members, "attribution", value_text(attribution_name(cause->attribution)));
	add_subject(members, cause);
	add(members, "function", value_text(own ? own->function : NULL));
	add(members, "file", value_text(own && *own->file ? own->file : NULL));
	add(members, "line", own && own->line ? value_uint(own->line) : value_unknown());
	for (size_t i = 0; i < described.len; i++)
		add(members, described.items[i].name,
		    cause->stack ? described.items[i] : value_unknown());
}
