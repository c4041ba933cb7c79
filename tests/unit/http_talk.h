/* SPDX-License-Identifier: MIT */
/* Plays a conversation to a parser, and keeps what it reports as text. */
#pragma once

#include "unit.h"

#include "proto/http1/http1.h"
#include "proto/http2/http2.h"

struct talk {
	struct listener listener;
	const struct protocol *protocol; /* HTTP/1 unless set */
	void *parser;
	enum role role;
	bool wanted; /* what the last feed() returned */
	void (*describe)(struct buf *out, const struct exchange *exchange);
	struct buf heard;
};

static inline void talk_hear(struct listener *listener __maybe_unused, void *owner,
			     const struct exchange *exchange)
{
	struct talk *talk = owner;

	assert_int_equal(exchange->role, talk->role);
	talk->describe(&talk->heard, exchange);
	buf_putc(&talk->heard, '\n');
}

static inline void talk_open(struct talk *talk, enum join join)
{
	talk->protocol = talk->protocol ?: &http1_protocol;
	talk->listener.ended = talk_hear;
	talk->parser = talk->protocol->open(&talk->listener, talk, join);
	assert_non_null(talk->parser);
}

static inline enum direction talk_direction(const struct talk *talk, enum http_side side)
{
	return (side == HTTP_REQUEST) == (talk->role == ROLE_SERVER) ? DIR_IN : DIR_OUT;
}

/* From a copy of just the right size, so that a sanitizer sees a read past the end. */
static inline void talk_say(struct talk *talk, enum http_side side, const char *data, u64 len,
			    u64 time)
{
	char *copy = data ? memcpy(malloc(len), data, len) : NULL;
	struct piece piece = { talk_direction(talk, side), copy, len, { .time = time } };

	talk->wanted = talk->protocol->feed(talk->parser, &piece);
	free(copy);
}

static inline void talk_end(struct talk *talk, enum http_side side, bool clean, u64 time)
{
	talk->protocol->end(talk->parser, talk_direction(talk, side), clean, time);
}

static inline void talk_free(struct talk *talk)
{
	talk->protocol->free(talk->parser);
	buf_free(&talk->heard);
}

/* "GET /a 200", with what is unusual after it. */
static inline void describe_briefly(struct buf *out, const struct exchange *exchange)
{
	static const char *const outcomes[] = { "", " aborted", " lost" };

	buf_printf(out, "%s ", exchange->method);
	buf_add(out, exchange->url.data, exchange->url.len);
	buf_printf(out, "%s %u%s", exchange->url_cut ? "..." : "", exchange->status,
		   outcomes[exchange->operation.outcome]);
}

static inline void describe_fully(struct buf *out, const struct exchange *exchange)
{
	describe_briefly(out, exchange);
	buf_printf(out, " bytes %llu/%llu at %llu/%llu/%llu", exchange->bytes[HTTP_REQUEST],
		   exchange->bytes[HTTP_RESPONSE], exchange->operation.start, exchange->first_byte,
		   exchange->operation.end);
}
