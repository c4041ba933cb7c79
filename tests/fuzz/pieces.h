/* SPDX-License-Identifier: MIT */
/*
 * Feeds an input to a protocol's parser. Its first byte says how the conversation is joined. Then
 * each piece is a byte of flags, a byte of length, and unless it is a gap that many bytes.
 */
#pragma once

#include "fuzz.h"
#include "net/protocol.h"

enum {
	IS_OUT = 1,
	IS_GAP = 2,
	IS_ENDLESS = 4,
	ENDS = 8,
	HAS_SINCE = 16
};

static void feed_pieces(const struct protocol *protocol, void *listener, const uint8_t *data,
			size_t size)
{
	void *parser = size ? protocol->open(listener, NULL, data[0] % 3) : NULL;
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
}
