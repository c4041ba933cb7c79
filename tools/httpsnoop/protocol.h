/* SPDX-License-Identifier: MIT */
/*
 * What a parser of a connection's bytes takes and gives. It does not know where they come from:
 * a socket, a TLS library or a test.
 */
#pragma once

#include "exchange.h"

/* As the traced process sees it. */
enum direction {
	DIR_IN,
	DIR_OUT
};

/* Where in the conversation the first piece lies. */
enum join {
	JOIN_ANYWHERE,
	JOIN_AT_TURN,  /* just after bytes that went the other way */
	JOIN_AT_START, /* nothing went before it */
};

#define PIECE_LEN_UNKNOWN (~0ULL)

/* The next bytes in one direction. */
struct piece {
	enum direction direction;
	const char *data;     /* NULL for a gap: bytes that passed unseen */
	u64 len;	      /* a gap's may be PIECE_LEN_UNKNOWN */
	struct origin origin; /* its time is 0 if unknown */
};

static inline void piece_advance(struct piece *piece, u64 len)
{
	if (piece->data)
		piece->data += len;
	piece->len -= len;
}

/* Shared by the parsers of a run. @owner is what open() was given. */
struct listener {
	/* A request's head is whole. May be NULL. */
	void (*begun)(void *owner, const struct exchange *exchange);
	/* The exchange is over, well or badly. It is freed afterwards. */
	void (*ended)(void *owner, const struct exchange *exchange);
	strings_t headers; /* the names of those to keep */
	u64 unpaired;	   /* requests and responses that went into no exchange */
	u64 breaks;	   /* times that a gap or bad framing made a parser lose its place */
	u64 cut_blocks;	   /* of HTTP/2 header fields, that could not be read to their end */
};

struct protocol {
	/* Whether to give this parser a connection that begins with @first. NULL: any. */
	bool (*claims)(const struct piece *first);
	/* Returns the parser, or NULL when memory runs out. */
	void *(*open)(struct listener *listener, void *owner, enum join join);
	/* Returns false once nothing more is to be had from the connection. */
	bool (*feed)(void *parser, const struct piece *piece);
	/* No more will come in @direction, because of an end of file if @clean, else an error. */
	void (*end)(void *parser, enum direction direction, bool clean, u64 time);
	/* How many of the next bytes in @direction may as well be a gap. */
	u64 (*skippable)(const void *parser, enum direction direction);
	/* Whether an exchange is under way. */
	bool (*busy)(const void *parser);
	/*
	 * Once feed() has returned false: gives up the exchange that goes on in HTTP/2, if any, and
	 * says how many bytes at the end of the last piece are HTTP/2's. May be NULL.
	 */
	struct exchange *(*upgraded)(void *parser, u64 *unread);
	/* Frees the parser. Exchanges under way count as unpaired: end() both directions first. */
	void (*free)(void *parser);
};

extern const struct protocol http1_protocol;
extern const struct protocol http2_protocol;

/* As http2_protocol's open(), after `Upgrade: h2c`. Takes over @exchange, which is stream 1. */
void *http2_open_upgraded(struct listener *listener, void *owner, struct exchange *exchange);
