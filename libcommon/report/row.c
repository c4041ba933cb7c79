// SPDX-License-Identifier: MIT
/* Prints rows as aligned text or as JSON objects. */
#include "report/row.h"

#include <strings.h>

#include "report/output.h"
#include "report/totals.h"
#include "util/escape.h"

/* A row's fields are these, absent unless it is an event, and then its type's own. */
static const struct column origin_columns[] = {
	{ "time", "TIME", -15 },
	{ "pid", "PID", 7 },
	{ "tid", "TID", 7 },
	{ "comm", "COMM", -15 },
};

#define ORIGIN_COUNT ARRAY_SIZE(origin_columns)

struct row {
	struct row_type *type;
	struct value origin[ORIGIN_COUNT];
	const struct value *values;
	struct value stack;
};

static u64 printed;
static bool abandoned;
static u64 section = 1; /* of the output; each report begins another */

static const struct column *column_at(const struct row_type *type, size_t index)
{
	return index < ORIGIN_COUNT ? &origin_columns[index] : &type->columns[index - ORIGIN_COUNT];
}

static const struct value *value_at(const struct row *row, size_t index)
{
	return index < ORIGIN_COUNT ? &row->origin[index] : &row->values[index - ORIGIN_COUNT];
}

static bool is_word(const char *name, const char *word, size_t len)
{
	return name && strlen(name) == len && !strncasecmp(name, word, len);
}

/* Searches backwards, so that a type's own column wins over an origin column of that name. */
static int find_column(const struct row_type *type, const char *word, size_t len)
{
	struct buf known = {};
	int err;

	for (size_t i = ORIGIN_COUNT + type->count; i-- > 0;) {
		const struct column *column = column_at(type, i);

		if (column->header &&
		    (is_word(column->header, word, len) || is_word(column->name, word, len)))
			return (int)i;
	}
	for (size_t i = 0; i < ORIGIN_COUNT + type->count; i++) {
		if (column_at(type, i)->header)
			buf_add_item(&known, column_at(type, i)->header);
	}
	err = fail_usage("there is no column '%.*s'; choose from %s", (int)len, word,
			 buf_str(&known));
	buf_free(&known);
	return err;
}

int row_set_layout(struct row_type *type, const char *layout)
{
	type->shown_count = 0;
	for (layout += strspn(layout, ", "); *layout; layout += strspn(layout, ", ")) {
		size_t len = strcspn(layout, ", ");
		int index = find_column(type, layout, len);

		if (index < 0)
			return index;
		if (type->shown_count == ROW_COLUMNS_MAX)
			return fail_usage("too many columns; give at most %d", ROW_COLUMNS_MAX);
		type->shown[type->shown_count].index = index;
		type->shown[type->shown_count++].width = column_at(type, index)->width;
		layout += len;
	}
	return type->shown_count ? 0 : fail_usage("no column is named; give at least one");
}

static void ensure_layout(struct row_type *type)
{
	if (!type->shown_count)
		row_set_layout(type, type->layout);
}

void row_fit(struct row_type *type, const struct value *values)
{
	const struct row row = { .type = type, .values = values };
	struct buf text = {};

	ensure_layout(type);
	for (size_t i = 0; i < type->shown_count; i++) {
		int *width = &type->shown[i].width;
		int needed;

		text.len = 0;
		value_put_text(&text, value_at(&row, type->shown[i].index));
		needed = (int)utf8_width(text.data, text.len);
		if (needed > abs(*width))
			*width = *width < 0 ? -needed : needed;
	}
	buf_free(&text);
}

/* Prints @row, or the header of @type if it is NULL. */
static void put_text(struct buf *out, const struct row_type *type, const struct row *row)
{
	size_t end = out->len;

	for (size_t i = 0; i < type->shown_count; i++) {
		int width = type->shown[i].width;
		size_t from = out->len, used;

		if (row)
			value_put_text(out, value_at(row, type->shown[i].index));
		else
			buf_puts(out, column_at(type, type->shown[i].index)->header);
		used = utf8_width(out->data + from, out->len - from);
		if (used)
			end = out->len + (width > (int)used ? width - used : 0);
		if (used < (size_t)abs(width))
			buf_fill(out, width < 0 ? out->len : from, ' ', abs(width) - used);
		buf_putc(out, ' ');
	}
	out->len = min(end, out->len); /* no spaces at the end of a line */
	buf_putc(out, '\n');
}

static void put_json(struct buf *out, const struct row *row)
{
	const struct row_type *type = row->type;
	struct value cut[ROW_COLUMNS_MAX];
	size_t cut_count = 0;

	buf_puts(out, "{\"type\":\"");
	buf_puts(out, type->type);
	buf_putc(out, '"');
	for (size_t i = 0; i < ORIGIN_COUNT + type->count; i++) {
		const char *name = column_at(type, i)->name;

		if (!name)
			continue;
		value_put_member(out, name, value_at(row, i));
		if (value_is_cut(value_at(row, i)) && cut_count < ARRAY_SIZE(cut))
			cut[cut_count++] = value_text(name);
	}
	if (row->stack.kind != VALUE_DICT)
		value_put_member(out, "stack", &row->stack);
	for (size_t i = 0; row->stack.kind == VALUE_DICT && i < row->stack.len; i++)
		value_put_member(out, row->stack.items[i].name, &row->stack.items[i]);
	if (row->stack.cut && cut_count < ARRAY_SIZE(cut))
		cut[cut_count++] = value_text("stack");
	if (cut_count)
		value_put_member(out, "truncated", &value_list(cut, cut_count));
	buf_puts(out, "}\n");
}

static void put_stack(struct buf *out, const struct value *stack)
{
	bool is_list = stack->kind == VALUE_LIST;

	for (size_t i = 0; i < (is_list ? stack->len : stack->kind == VALUE_UNKNOWN); i++) {
		buf_puts(out, "        ");
		value_put_text(out, is_list ? &stack->items[i] : stack);
		buf_putc(out, '\n');
	}
}

static void put_row(const struct row *row)
{
	struct row_type *type = row->type;

	if (output.json) {
		put_json(output_buf(), row);
		return;
	}
	ensure_layout(type);
	if (type->header_section != section)
		put_text(output_buf(), type, NULL);
	type->header_section = section;
	put_text(output_buf(), type, row);
	put_stack(output_buf(), &row->stack);
}

void row_print(struct row_type *type, const struct value *values)
{
	put_row(&(struct row){ .type = type, .values = values });
}

void row_event(struct row_type *type, const struct origin *origin, const struct value *values,
	       const struct value *stack)
{
	const struct row row = {
		.type = type,
		.origin = {
			value_time(origin->time),
			value_uint(origin->pid),
			origin->tid ? value_uint(origin->tid) : value_unknown(),
			value_bytes(origin->comm, strnlen(origin->comm, COMM_SIZE), false),
		},
		.values = values,
		.stack = stack ? *stack : (struct value){},
	};

	if (rows_are_complete())
		return;
	if (abandoned) {
		totals.unprinted++;
		return;
	}
	printed++;
	totals.truncated += row.stack.cut || value_is_cut(&value_list(values, type->count));
	put_row(&row);
}

bool rows_are_complete(void)
{
	return output.max_events && printed >= output.max_events;
}

void rows_abandon(void)
{
	abandoned = true;
}

void rows_interrupt(void)
{
	section++;
}
