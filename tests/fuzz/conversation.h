/* SPDX-License-Identifier: MIT */
/* Feeds an input to a parser of HTTP requests, and checks what its listener gets. */
#pragma once

#include "pieces.h"
#include "proto/http1/http1.h"
#include "proto/http2/http2.h"
#include "proto/http/route.h"
#include "proto/http/route_tree.h"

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

	feed_pieces(protocol, &listener, data, size);
	route_tree_free(&routes);
}
