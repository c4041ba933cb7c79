/* SPDX-License-Identifier: MIT */
/*
 * Where the parsers of HTTP/1, HTTP/2 and FastCGI send what they find. A parser owns its exchanges.
 * It announces each with opened(), and before freeing it calls either ended() or dropped().
 */
#pragma once

#include "net/protocol.h"
#include "proto/http/exchange.h"

/* Shared by the parsers of a run. @owner is what open() was given. Only ended() is required. */
struct listener {
	/* The head of a credible request is whole. */
	void (*begun)(struct listener *listener, void *owner, const struct exchange *exchange);
	/* The exchange is over, well or badly. */
	void (*ended)(struct listener *listener, void *owner, const struct exchange *exchange);
	strings_t headers; /* the names of those to keep */

	/* The method and URL have been read. The listener may set its own fields. */
	void (*opened)(struct listener *listener, void *owner, struct exchange *exchange);
	/*
	 * The exchange was never credible, or its parser is being freed. Returns whether the
	 * listener has accounted for it.
	 */
	bool (*dropped)(struct listener *listener, void *owner, const struct exchange *exchange);

	u64 unpaired;	/* requests and responses that went into no exchange */
	u64 breaks;	/* times that a gap or bad framing made a parser lose its place */
	u64 cut_blocks; /* of HTTP/2 header fields, that could not be read to their end */
	u64 unmatched;	/* pipelined requests whose responses could not be told apart */
};

static inline void listener_open(struct listener *listener, void *owner, struct exchange *exchange)
{
	if (listener->opened)
		listener->opened(listener, owner, exchange);
}

/* Returns false if the exchange is left for the caller to count as unpaired. */
static inline bool listener_drop(struct listener *listener, void *owner,
				 const struct exchange *exchange)
{
	return listener->dropped && listener->dropped(listener, owner, exchange);
}
