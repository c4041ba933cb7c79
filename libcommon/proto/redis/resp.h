/* SPDX-License-Identifier: MIT */
/*
 * Splits the bytes that go one way on a Redis connection into RESP2 or RESP3 values. It holds only
 * the start of one line and counts the values that are still due, so any size and depth will do.
 */
#pragma once

#include "net/protocol.h"
#include "util/slice.h"

#define RESP_LINE_KEPT 30

/* All zeroes is a reader that expects a new message: a top-level value with all that it holds. */
struct resp_reader {
	u64 values_due;	 /* in this message, not counting a bulk string that has begun */
	u64 string_left; /* of a bulk string, with its CRLF */
	char line[RESP_LINE_KEPT];
	u8 line_len;
	bool after_cr;
};

enum resp_event {
	RESP_NEEDS_MORE, /* the piece is used up */
	RESP_HEADER,	 /* the line that begins a value: @type, @text, and for a length @count */
	RESP_TEXT,	 /* @text is the next part of a bulk string; its data is NULL for a gap */
	RESP_STRING_END,
	RESP_BROKEN, /* not RESP, or a gap where framing was due */
};

/* Its text lasts until the next call. */
struct resp_token {
	char type;	   /* the first byte of the value */
	s64 count;	   /* of bytes, elements or pairs; -1 for a null */
	struct slice text; /* of a header, only the start */
	bool is_last;	   /* no other value of the message was due after this one */
};

/* Takes bytes off the front of @piece up to the next event. */
enum resp_event resp_read(struct resp_reader *reader, struct piece *piece,
			  struct resp_token *token);

static inline bool resp_is_between_messages(const struct resp_reader *reader)
{
	return !reader->values_due && !reader->string_left && !reader->line_len;
}

/* How many of the next bytes are the content of a bulk string. */
static inline u64 resp_skippable(const struct resp_reader *reader)
{
	return reader->string_left > 2 ? reader->string_left - 2 : 0;
}
