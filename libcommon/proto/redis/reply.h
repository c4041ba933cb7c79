/* SPDX-License-Identifier: MIT */
/* Reads what a Redis server sends, and keeps of each message just enough to tell what it is. */
#pragma once

#include "proto/db/query.h"
#include "proto/redis/resp.h"

/* All zeroes expects a message. */
struct reply {
	struct resp_reader reader;
	s64 count;		/* from its header */
	char type;		/* 0 before its header, which attributes may precede */
	u8 elements;		/* how many values have begun after the header, up to 4 */
	bool ends_with_integer; /* its third element is one */
	bool ends_with_zero;
	u8 text_len;
	char text[RESP_LINE_KEPT]; /* the start of a status, an error or an array's first string */
};

enum reply_event {
	REPLY_NEEDS_MORE, /* the piece is used up */
	REPLY_WHOLE,
	REPLY_BROKEN,
};

/* Takes bytes off the front of @piece. Unless it needs more, it must be zeroed next. */
enum reply_event reply_read(struct reply *reply, struct piece *piece);

static inline bool reply_is_error(const struct reply *reply)
{
	return reply->type == '-' || reply->type == '!';
}

/* Whether it has the shape of a published message, or of a subscription's confirmation. */
bool reply_is_publication(const struct reply *reply);
bool reply_is_confirmation(const struct reply *reply);

/* Whether it is a line of MONITOR's feed. */
bool reply_is_monitor_line(const struct reply *reply);

/* Sets the status and the rows. */
void reply_describe(const struct reply *reply, struct query *query);
