/* SPDX-License-Identifier: MIT */
/*
 * Feeds an input to a protocol's parser. Its first byte says how the conversation is joined. Then
 * each piece is a byte of flags, a byte of length, and unless it is a gap that many bytes.
 */
#pragma once

#include "fuzz.h"
#include "proto/http1/http1.h"
#include "proto/http2/http2.h"
#include "proto/http/route.h"
#include "proto/http/route_tree.h"

enum {
	IS_OUT = 1,
	IS_GAP = 2,
	IS_ENDLESS = 4,
	ENDS = 8,
	HAS_SINCE = 16
};

static struct route_tree routes;

static void check_exchange(struct listener *listener __maybe_unused, void *unused __maybe_unused,
			   const struct exchange *exchange)
{
	static const strings_t templates;
	struct buf route = {}, folded = {};

	assert(strlen(exchange->method) <= HTTP_METHOD_MAX && exchange->url.len <= HTTP_URL_MAX);
	assert(exchange->status < 1000);
	if (exchange->url.len)
		route_of(&route, (struct slice){ exchange->url.data, exchange->url.len },
			 &templates);
	if (route.len)
		route_fold(&routes, &folded, (struct slice){ route.data, route.len }, 1);
	buf_free(&folded);
	buf_free(&route);
}

/* Each exchange holds a note while it is open, so that a sanitizer checks the pairs. */
static void note_opened(struct listener *listener __maybe_unused, void *unused __maybe_unused,
			struct exchange *exchange)
{
	assert(!exchange->note);
	exchange->note = malloc(1);
}

static bool note_dropped(struct listener *listener, void *unused, const struct exchange *exchange)
{
	check_exchange(listener, unused, exchange);
	assert(exchange->note);
	free(exchange->note);
	return false;
}

static void note_ended(struct listener *listener, void *unused, const struct exchange *exchange)
{
	note_dropped(listener, unused, exchange);
}

static void converse(const struct protocol *protocol, const uint8_t *data, size_t size)
{
	static const char *names[] = { "host", "x-id" };
	struct listener listener = {
		check_exchange, note_ended, { names, ARRAY_SIZE(names) }, note_opened, note_dropped
	};
	void *parser = size ? protocol->open(&listener, NULL, data[0] % 3) : NULL;
	bool wants_more = parser;

	for (size_t at = 1; wants_more && at + 2 <= size;) {
		u8 flags = data[at];
		struct piece piece = { flags & IS_OUT, .len = data[at + 1], .origin.time = at << 26,
				       .since = (flags & HAS_SINCE) ? at << 25 : 0 };

		at += 2;
		if (!(flags & IS_GAP)) {
			piece.data = (const char *)data + at;
			piece.len = min(piece.len, size - at);
			at += piece.len;
		} else if (flags & IS_ENDLESS) {
			piece.len = PIECE_LEN_UNKNOWN;
		}
		if (piece.len && protocol->claims)
			protocol->claims(&piece);
		wants_more = !piece.len || protocol_feed(&protocol, &parser, piece);
		if (wants_more && (flags & ENDS))
			protocol->end(parser, piece.direction, !(flags & IS_ENDLESS), at);
		protocol->skippable(parser, piece.direction);
		protocol->busy(parser);
	}
	if (parser)
		protocol->free(parser);
	route_tree_free(&routes);
}
