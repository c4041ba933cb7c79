// SPDX-License-Identifier: MIT
/*
 * Text has a frame's function, file and line together. JSON has a list of names and one of places.
 */
#include "stack/describe.h"

static struct value describe_as_text(struct stack_description *room, const struct stack *stack)
{
	const char *at;

	room->text.len = 0;
	for (size_t i = 0; i < stack->depth; i++) {
		frame_describe(&room->text, stack->frames[i]);
		buf_putc(&room->text, '\0');
	}
	if (room->text.failed)
		return value_unknown();
	at = room->text.data;
	for (size_t i = 0; i < stack->depth; at += room->names[i++].len + 1)
		room->names[i] = value_text(at);
	return value_list(room->names, stack->depth);
}

static struct value describe_as_json(struct stack_description *room, const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];
		struct value *members = room->location_members[i];

		members[0] = value_named("file", value_text(frame->file));
		members[1] = value_named("line",
					 frame->line ? value_uint(frame->line) : value_unknown());
		room->names[i] = value_text(frame->name);
		room->locations[i] = *frame->file ? value_dict(members, 2) : value_unknown();
	}
	room->members[0] = value_named("stack", value_list(room->names, stack->depth));
	room->members[1] =
		value_named("stack_locations", value_list(room->locations, stack->depth));
	return value_dict(room->members, 2);
}

struct value stack_describe(struct stack_description *room, const struct stack *stack, bool as_json)
{
	struct value value =
		as_json ? describe_as_json(room, stack) : describe_as_text(room, stack);

	value.cut = stack->end != STACK_WHOLE;
	return value;
}
