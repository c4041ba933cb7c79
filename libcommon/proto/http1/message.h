/* SPDX-License-Identifier: MIT */
/*
 * Finds the parts of the HTTP/1.x messages that go one way on a connection (RFC 9112). It holds
 * at most one line, and none between messages, so heads and bodies may be of any size.
 */
#pragma once

#include "proto/http/listener.h"

enum message_state {
	MESSAGE_START_LINE,
	MESSAGE_HEADERS,
	MESSAGE_AFTER_HEAD,
	MESSAGE_COUNTED_BODY,
	MESSAGE_ENDLESS_BODY, /* which the end of the connection ends */
	MESSAGE_CHUNK_SIZE,
	MESSAGE_CHUNK_DATA,
	MESSAGE_CHUNK_END,
	MESSAGE_TRAILERS,
	MESSAGE_PROXY_FIXED, /* the parts of a binary PROXY header */
	MESSAGE_PROXY_REST,
	MESSAGE_UNFRAMED, /* after a malformed request line, which @line keeps */
};

/* All zeroes is a reader that expects a request. */
struct message {
	enum http_side side;
	enum message_state state;
	struct buf line;       /* the part of a line that earlier pieces held */
	struct buf field_name; /* of the last field, if it matters: a line may go on with it */
	u64 since;	       /* that of the piece with the first byte */
	u64 start;	       /* when the call with the first byte returned */
	u64 last;	       /* and that with the latest */
	u64 bytes;
	u64 remaining; /* of the body or chunk; in the head, the Content-Length */
	bool is_first; /* on its connection, so a PROXY protocol header may precede it */
	bool has_host;
	bool has_length;
	bool bad_length;
	bool has_coding;
	bool chunked;
	bool names_h2c; /* in Upgrade */
};

enum message_event {
	MESSAGE_NEEDS_MORE, /* the piece is used up */
	MESSAGE_BEGIN,	    /* @protocol, and @method and @target or else @status */
	MESSAGE_FIELD,	    /* @name, @value and @folded */
	MESSAGE_HEAD, /* the head is whole; message_read() goes on to the body that it announced */
	MESSAGE_END,
	MESSAGE_MALFORMED, /* a bad request line, which a server may answer; the rest is skipped */
	MESSAGE_BROKEN,	   /* not HTTP, or a gap where framing was due */
};

/* Its slices last until the next call. */
struct message_part {
	const char *protocol;
	struct slice method;
	struct slice target;
	bool is_partial; /* more of @target may follow */
	unsigned int status;
	struct slice name;
	struct slice value;
	bool folded; /* goes on with the previous field's value */
};

/*
 * Takes bytes off the front of @piece up to the next event. After MESSAGE_END or MESSAGE_BROKEN,
 * message_reset() must come next. Fields are given only if @wanted names them.
 */
enum message_event message_read(struct message *message, struct piece *piece,
				const strings_t *wanted, struct message_part *part);

/* After MESSAGE_HEAD: there is no body, whatever the head says. */
void message_omit_body(struct message *message);

/* The method and as much of the target as has come, if a request line is half read or malformed. */
bool message_peek_request(const struct message *message, struct message_part *part);

/* How many of the next bytes are known to be content. */
u64 message_skippable(const struct message *message);

/* Frees what @message holds and makes it expect a new one. */
void message_reset(struct message *message, enum http_side side);
