// SPDX-License-Identifier: MIT
#include "connection.h"

#include "coverage.h"
#include "report/totals.h"

/* The first that claims a connection gets it, and the last takes any. */
static const struct protocol *const protocols[] = { &http2_protocol, &http1_protocol };

static void on_ended(void *owner, const struct exchange *exchange)
{
	struct connection *connection = owner;

	connection->proven = true;
	/* A connection keeps its role and its process, so what is unwanted once stays so. */
	if (coverage_has_end(exchange) || !requests_wants(exchange->role))
		connection->spent = true;
	else
		coverage_offer(&connection->channel, exchange);
}

static void on_begun(void *owner, const struct exchange *exchange)
{
	const struct connection *connection = owner;

	if (request_settings.starts && requests_wants(exchange->role) &&
	    !coverage_has_start(exchange))
		requests_begin(&connection->channel, exchange);
}

static struct listener listener = { .begun = on_begun, .ended = on_ended };

static void pass_on_counts(void)
{
	if (listener.breaks)
		log_warn_once(
			"lost track of a connection, through bytes that were missed or malformed, and will resume at its next request; if records are lost too, raise --buffer-size");
	if (listener.cut_blocks)
		log_warn_once(
			"some HTTP/2 header blocks are too large or malformed, so some of their connections' fields are unknown");
	totals.unpaired += listener.unpaired;
	listener.unpaired = 0;
}

static void free_parser(struct connection *connection)
{
	if (connection->parser)
		connection->protocol->free(connection->parser);
	connection->parser = NULL;
	pass_on_counts();
}

static void forget(struct connections *set, struct connection *connection)
{
	free_parser(connection);
	if (set->release)
		set->release(connection);
	map_remove(&set->map, connection);
}

void *connection_find(struct connections *set, u64 key)
{
	struct connection *connection = map_find(&set->map, &key, sizeof(key));

	if (connection)
		map_touch(&set->map, connection);
	return connection;
}

void *connection_add(struct connections *set, u64 key)
{
	struct connection *old = connection_find(set, key);

	if (!old && set->map.len == CONNECTIONS_MAX) {
		old = map_oldest(&set->map);
		totals.evicted += connection_is_busy(old);
	}
	if (old)
		forget(set, old);
	return map_add(&set->map, &key, sizeof(key), set->size);
}

static void open_parser(struct connection *connection, const struct piece *first)
{
	array_for_each(protocol, protocols) {
		connection->protocol = *protocol;
		if (!(*protocol)->claims || (*protocol)->claims(first))
			break;
	}
	listener.headers = request_settings.headers;
	connection->parser = connection->protocol->open(&listener, connection, connection->join);
	totals.lost += !connection->parser;
}

/* The first piece of a connection that was joined late may have come from inside a frame. */
static bool was_mistaken(const struct connection *connection, const struct piece *piece)
{
	return connection->protocol != &http2_protocol && connection->join != JOIN_AT_START &&
	       !connection->proven && !connection_is_busy(connection) &&
	       http2_protocol.claims(piece);
}

/* Goes on in HTTP/2 if that is why the parser stopped in @piece. */
static bool upgrade(struct connection *connection, struct piece piece)
{
	const struct protocol *old = connection->protocol;
	u64 unread;
	struct exchange *exchange =
		old->upgraded ? old->upgraded(connection->parser, &unread) : NULL;

	if (!exchange)
		return false;
	free_parser(connection);
	connection->protocol = &http2_protocol;
	connection->parser = http2_open_upgraded(&listener, connection, exchange);
	piece_advance(&piece, piece.len - unread);
	return connection->parser && http2_protocol.feed(connection->parser, &piece);
}

void connection_feed(struct connection *connection, const struct piece *piece)
{
	if (connection->spent || !piece->len)
		return;
	if (connection->parser && was_mistaken(connection, piece))
		free_parser(connection);
	if (!connection->parser)
		open_parser(connection, piece);
	if (!connection->parser ||
	    !(connection->protocol->feed(connection->parser, piece) || upgrade(connection, *piece)))
		connection->spent = true;
	if (connection->spent)
		free_parser(connection);
	pass_on_counts();
}

void connection_end(struct connection *connection, enum direction direction, bool clean, u64 time)
{
	connection->ended = time;
	if (connection->parser)
		connection->protocol->end(connection->parser, direction, clean, time);
	pass_on_counts();
}

u64 connection_skippable(const struct connection *connection, enum direction direction)
{
	const void *parser = connection->parser;

	return parser ? connection->protocol->skippable(parser, direction) : 0;
}

bool connection_is_busy(const struct connection *connection)
{
	return connection->parser && connection->protocol->busy(connection->parser);
}

void connection_close(struct connections *set, struct connection *connection, u64 time)
{
	/* A socket lingers after the process has let go of it; that is no part of a request. */
	time = connection->ended ?: time;
	connection_end(connection, DIR_IN, false, time);
	connection_end(connection, DIR_OUT, false, time);
	forget(set, connection);
}

void connections_free(struct connections *set)
{
	map_for_each(struct connection, connection, &set->map)
		forget(set, connection);
	map_free(&set->map);
}
