/* SPDX-License-Identifier: MIT */
/* One field of a row, which knows how to be text and how to be JSON. It owns no memory. */
#pragma once

#include "util/buf.h"

enum value_kind {
	VALUE_ABSENT,  /* does not apply: left out of JSON, blank in text */
	VALUE_UNKNOWN, /* null, - */
	VALUE_INT,
	VALUE_UINT,
	VALUE_HEX,
	VALUE_FLOAT,
	VALUE_BOOL,
	VALUE_DURATION,
	VALUE_TIME,
	VALUE_TEXT,
	VALUE_LIST, /* the names of its items show in text only */
	VALUE_DICT,
};

struct value {
	enum value_kind kind;
	bool cut;	  /* text that was longer than a limit */
	const char *name; /* within a list or a dict */
	union {
		u64 number;
		double real;
		const char *text;
		const struct value *items;
	};
	size_t len; /* of the text, the number of items, or the size of a float that is no double */
};

#define value_unknown() ((struct value){ .kind = VALUE_UNKNOWN })
#define value_int(n) ((struct value){ .kind = VALUE_INT, .number = (s64)(n) })
#define value_uint(n) ((struct value){ .kind = VALUE_UINT, .number = (n) })
#define value_hex(n) ((struct value){ .kind = VALUE_HEX, .number = (n) })
#define value_float(x) ((struct value){ .kind = VALUE_FLOAT, .real = (x) })
#define value_single(x) ((struct value){ .kind = VALUE_FLOAT, .real = (x), .len = sizeof(float) })
#define value_bool(b) ((struct value){ .kind = VALUE_BOOL, .number = (b) })
#define value_duration(ns) ((struct value){ .kind = VALUE_DURATION, .number = (ns) })
#define value_time(monotonic) ((struct value){ .kind = VALUE_TIME, .number = (monotonic) })
#define value_list(values, n) ((struct value){ .kind = VALUE_LIST, .items = (values), .len = (n) })
#define value_dict(values, n) ((struct value){ .kind = VALUE_DICT, .items = (values), .len = (n) })

/* NULL is unknown. */
static inline struct value value_bytes(const char *text, size_t len, bool cut)
{
	if (!text)
		return value_unknown();
	return (struct value){ .kind = VALUE_TEXT, .cut = cut, .text = text, .len = len };
}

static inline struct value value_unless_empty(const char *text, size_t len, bool cut)
{
	return value_bytes(len ? text : NULL, len, cut);
}

static inline struct value value_text(const char *text)
{
	return value_bytes(text, text ? strlen(text) : 0, false);
}

static inline struct value value_named(const char *name, struct value value)
{
	value.name = name;
	return value;
}

static inline bool value_is(const struct value *value, const char *text)
{
	return value->kind == VALUE_TEXT && !value->cut && value->len == strlen(text) &&
	       !memcmp(value->text, text, value->len);
}

/* Whether @value or anything in it was cut. */
bool value_is_cut(const struct value *value);

/* Cut text ends in "…". Text inside a list or a dict is quoted. */
void value_put_text(struct buf *out, const struct value *value);
void value_put_json(struct buf *out, const struct value *value);

/* Appends `,"name":value`, or nothing for an absent value. */
void value_put_member(struct buf *out, const char *name, const struct value *value);
