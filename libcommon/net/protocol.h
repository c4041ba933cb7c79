/* SPDX-License-Identifier: MIT */
/*
 * What a parser of a stream's bytes has to provide. It does not know where they come from: a
 * socket, a TLS library or a test.
 */
#pragma once

#include "bpf/net/stream.h"
#include "util/base.h"

#define PIECE_LEN_UNKNOWN (~0ULL)

/* The next bytes in one direction. */
struct piece {
	enum direction direction;
	const char *data;     /* NULL for a gap: bytes that passed unseen */
	u64 len;	      /* a gap's may be PIECE_LEN_UNKNOWN */
	struct origin origin; /* its time is that of the call's return, or 0 if unknown */

	/*
	 * When the wait for these bytes began, or 0 if that is unknown. For input, they reached the
	 * socket then: bytes that arrived apart come as separate pieces. For output, the call began
	 * then.
	 */
	u64 since;
	u64 goroutine; /* as in struct stream_record */
};

static inline void piece_advance(struct piece *piece, u64 len)
{
	if (piece->data)
		piece->data += len;
	piece->len -= len;
}

struct protocol {
	/* Whether to give this parser a connection that begins with @first. NULL: any. */
	bool (*claims)(const struct piece *first);
	/* Optional. The same for one with JOIN_AT_ANSWER, where @first may begin that answer. */
	bool (*claims_answer)(const struct piece *first);
	/* Optional. A laxer test for the first bytes of one with JOIN_AT_START. */
	bool (*claims_start)(const struct piece *first);
	/* The parser gives its results to @listener, with @owner. NULL when memory runs out. */
	void *(*open)(void *listener, void *owner, enum join join);
	/* Returns false once nothing more is to be had from the connection. */
	bool (*feed)(void *parser, const struct piece *piece);
	/* No more will come in @direction, because of an end of file if @clean, else an error. */
	void (*end)(void *parser, enum direction direction, bool clean, u64 time);
	/* How many of the next bytes in @direction may as well be a gap. */
	u64 (*skippable)(const void *parser, enum direction direction);
	/* Whether an operation is under way. */
	bool (*busy)(const void *parser);
	/*
	 * Optional. Once feed() has returned false: if the connection goes on in another protocol,
	 * replaces @parser, returns that protocol, and sets @unread to how many bytes at the end of
	 * the last piece belong to it.
	 */
	const struct protocol *(*upgrade)(void **parser, u64 *unread);

	/* Frees the parser. Operations under way count as unpaired: end() both directions first. */
	void (*free)(void *parser);
};

/* Feeds @parser, and follows it into another protocol if need be. Returns as feed() does. */
static inline bool protocol_feed(const struct protocol **protocol, void **parser,
				 struct piece piece)
{
	const struct protocol *next;
	u64 unread;

	if ((*protocol)->feed(*parser, &piece))
		return true;
	next = (*protocol)->upgrade ? (*protocol)->upgrade(parser, &unread) : NULL;
	if (!next)
		return false;
	*protocol = next;
	piece_advance(&piece, piece.len - unread);
	return next->feed(*parser, &piece);
}
