// SPDX-License-Identifier: MIT
/* Writes values as text and as JSON. */
#include "report/value.h"

#include <math.h>

#include "report/format.h"
#include "util/escape.h"

static bool has_items(const struct value *value)
{
	return value->kind == VALUE_LIST || value->kind == VALUE_DICT;
}

bool value_is_cut(const struct value *value)
{
	for (size_t i = 0; has_items(value) && i < value->len; i++) {
		if (value_is_cut(&value->items[i]))
			return true;
	}
	return value->cut;
}

static size_t whole_len(const struct value *value)
{
	return value->cut ? utf8_whole(value->text, value->len) : value->len;
}

/* The kinds that look the same in text and in JSON. */
static void put_plain(struct buf *out, const struct value *value)
{
	bool negative = value->kind == VALUE_INT && (s64)value->number < 0;

	if (value->kind == VALUE_FLOAT) {
		format_real(out, value->real, value->len == sizeof(float));
	} else if (value->kind == VALUE_HEX) {
		buf_printf(out, "0x%llx", value->number);
	} else if (value->kind == VALUE_BOOL) {
		buf_puts(out, value->number ? "true" : "false");
	} else {
		if (negative)
			buf_putc(out, '-');
		buf_put_uint(out, negative ? -value->number : value->number, 1);
	}
}

static void put_quoted(struct buf *out, const struct value *value)
{
	const char *at = value->text, *end = at + whole_len(value), *quote;

	buf_putc(out, '"');
	for (; (quote = memchr(at, '"', end - at)); at = quote + 1) {
		escape_text(out, at, quote - at);
		buf_puts(out, "\\\"");
	}
	escape_text(out, at, end - at);
	buf_puts(out, value->cut ? "\"…" : "\"");
}

static void put_text_items(struct buf *out, const struct value *value)
{
	size_t from = out->len;

	for (const struct value *item = value->items; item < value->items + value->len; item++) {
		if (item->kind == VALUE_ABSENT)
			continue;
		if (out->len > from)
			buf_putc(out, ' ');
		if (item->name) {
			escape_text(out, item->name, strlen(item->name));
			buf_putc(out, '=');
		}
		(item->kind == VALUE_TEXT ? put_quoted : value_put_text)(out, item);
	}
}

void value_put_text(struct buf *out, const struct value *value)
{
	switch (value->kind) {
	case VALUE_ABSENT:
		break;
	case VALUE_UNKNOWN:
		buf_putc(out, '-');
		break;
	case VALUE_DURATION:
		format_fixed_duration(out, value->number);
		break;
	case VALUE_TIME:
		format_time_of_day(out, value->number);
		break;
	case VALUE_TEXT:
		escape_text(out, value->text, whole_len(value));
		buf_puts(out, value->cut ? "…" : "");
		break;
	case VALUE_LIST:
	case VALUE_DICT:
		put_text_items(out, value);
		break;
	default:
		put_plain(out, value);
	}
}

static void put_json_items(struct buf *out, const struct value *value)
{
	bool is_dict = value->kind == VALUE_DICT, first = true;

	buf_putc(out, is_dict ? '{' : '[');
	for (const struct value *item = value->items; item < value->items + value->len; item++) {
		if (item->kind == VALUE_ABSENT)
			continue;
		if (!first)
			buf_putc(out, ',');
		first = false;
		if (is_dict) {
			escape_json(out, item->name, strlen(item->name));
			buf_putc(out, ':');
		}
		value_put_json(out, item);
	}
	buf_putc(out, is_dict ? '}' : ']');
}

void value_put_json(struct buf *out, const struct value *value)
{
	/* JSON has no number for inf and nan, and null would say that they are unknown. */
	bool quoted = value->kind == VALUE_HEX || value->kind == VALUE_TIME ||
		      (value->kind == VALUE_FLOAT && !isfinite(value->real));

	if (quoted)
		buf_putc(out, '"');
	if (value->kind == VALUE_ABSENT || value->kind == VALUE_UNKNOWN)
		buf_puts(out, "null");
	else if (value->kind == VALUE_TIME)
		format_rfc3339(out, value->number);
	else if (value->kind == VALUE_TEXT)
		escape_json(out, value->text, whole_len(value));
	else if (has_items(value))
		put_json_items(out, value);
	else
		put_plain(out, value);
	if (quoted)
		buf_putc(out, '"');
}

void value_put_member(struct buf *out, const char *name, const struct value *value)
{
	if (value->kind == VALUE_ABSENT)
		return;
	buf_puts(out, ",\"");
	buf_puts(out, name);
	buf_puts(out, "\":");
	value_put_json(out, value);
}
