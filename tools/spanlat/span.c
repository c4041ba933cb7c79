// SPDX-License-Identifier: MIT
/* Copying a span, so that it can outlast its record. */
#include "span.h"

#include <stdlib.h>

static size_t text_size(const struct value *value)
{
	return value->kind == VALUE_TEXT ? value->len : 0;
}

static char *move_text(struct value *value, char *room)
{
	if (value->kind == VALUE_TEXT)
		value->text = memcpy(room, value->text, value->len);
	return room + text_size(value);
}

static bool unshare(struct operation *copy)
{
	struct span *span = (struct span *)copy;
	size_t size = text_size(&span->name);
	char *room;

	array_for_each(arg, span->args)
		size += text_size(arg);
	span->texts = malloc(size + 1);
	if (!span->texts)
		return false;
	room = move_text(&span->name, span->texts);
	array_for_each(arg, span->args)
		room = move_text(arg, room);
	return true;
}

static void release(struct operation *operation)
{
	free(((struct span *)operation)->texts);
}

const struct operation_type span_type = { "span", sizeof(struct span), unshare, release,
					  .is_explained = true };
