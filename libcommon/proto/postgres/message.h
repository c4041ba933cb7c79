/* SPDX-License-Identifier: MIT */
/*
 * Splits one direction of a PostgreSQL connection into messages. Of each it keeps only the few
 * strings that the parser needs, so never a bound value, a row or a password.
 */
#pragma once

#include <stdbool.h>

#include "bpf/net/postgres.h"
#include "net/protocol.h"
#include "util/slice.h"

#define PG_NAME_MAX 63 /* the server ignores the rest of a longer name */

enum pg_client_type {
	PG_STARTUP = 0, /* ours, for the messages that have no type */
	PG_BIND = 'B',
	PG_CLOSE = 'C',
	PG_DESCRIBE = 'D',
	PG_EXECUTE = 'E',
	PG_FUNCTION_CALL = 'F',
	PG_FLUSH = 'H',
	PG_PARSE = 'P',
	PG_QUERY = 'Q',
	PG_SYNC = 'S',
	PG_COPY_DONE = 'c',
	PG_COPY_FAIL = 'f',
};

enum pg_server_type {
	PG_PARSE_COMPLETE = '1',
	PG_BIND_COMPLETE = '2',
	PG_COMMAND_COMPLETE = 'C',
	PG_DATA_ROW = 'D',
	PG_ERROR = 'E',
	PG_COPY_IN = 'G',
	PG_EMPTY_QUERY = 'I',
	PG_PARAMETER_STATUS = 'S',
	PG_READY = 'Z',
	PG_PORTAL_SUSPENDED = 's',
};

/* All zeroes, but for @is_client, is a reader at the start of a message. */
struct pg_reader {
	/* The current message. These are valid from PG_TEXT or PG_WHOLE until the next read. */
	struct origin origin; /* of its first piece */
	u64 since;	      /* likewise */
	u8 header[PG_STARTUP_HEADER_SIZE];
	/*
	 * The strings with which its body begins. Close's has the kind of object, "S" or "P", in
	 * front. An error's is the field with its code, which has "C" in front.
	 */
	char strings[2][1 + PG_NAME_MAX + 1];

	bool is_client;
	bool wants_text;
	u8 header_len;
	u8 strings_read, strings_wanted, string_len;
	u32 left; /* of the body */
};

enum pg_event {
	PG_NEEDS_MORE, /* the piece is used up */
	PG_TEXT,  /* the next part of the SQL in a Query or Parse; its data is NULL for a gap */
	PG_WHOLE, /* the message has ended */
	PG_LOST,  /* a gap or bad framing has hidden where the next message begins */
};

/* Takes bytes from the front of @piece, up to the next event. Sets @text for PG_TEXT. */
enum pg_event pg_read(struct pg_reader *reader, struct piece *piece, struct slice *text);

/* How many of the next bytes are not needed. @needs_text: whether more of the SQL is. */
u64 pg_skippable(const struct pg_reader *reader, bool needs_text);

/*
 * Whether @piece surely begins with a client's message. If @is_known_client, its sender is known
 * to be a PostgreSQL client, and messages that a server could also send will do.
 */
bool pg_begins_request(const struct piece *piece, bool is_known_client);

/* Whether @piece surely begins the answer to a query. */
bool pg_begins_answer(const struct piece *piece);

/* Whether @piece ends with what looks like a ReadyForQuery. */
bool pg_ends_answer(const struct piece *piece);
