/* SPDX-License-Identifier: MIT */
/*
 * The open connections of a source of bytes. Each gets the parser for its protocol, and what that
 * yields goes on to requests.h.
 */
#pragma once

#include "protocol.h"
#include "requests.h"
#include "util/map.h"

/* Beyond this, the one that has been quiet for longest is forgotten. */
#define CONNECTIONS_MAX 32768

struct connection {
	struct channel channel;
	const struct protocol *protocol;
	void *parser; /* NULL before the first piece, and once spent */
	enum join join;
	u64 ended;   /* when a direction last did */
	bool proven; /* its protocol has yielded an exchange */
	bool spent;  /* nothing more is wanted from it */
};

struct connections {
	struct map map;
	size_t size; /* of the source's own struct, which begins with a struct connection */
	void (*release)(struct connection *connection); /* frees what the source added to it */
};

/* Finds the connection, and makes it the last to be forgotten. */
void *connection_find(struct connections *set, u64 key);

/* Adds one in the place of any that has @key. The caller fills in its channel and its join. */
void *connection_add(struct connections *set, u64 key);

void connection_feed(struct connection *connection, const struct piece *piece);
void connection_end(struct connection *connection, enum direction direction, bool clean, u64 time);
u64 connection_skippable(const struct connection *connection, enum direction direction);
bool connection_is_busy(const struct connection *connection);

/* Reports what was under way as aborted, and frees @connection. */
void connection_close(struct connections *set, struct connection *connection, u64 time);

/* Counts what is still under way as unpaired, and frees them all. */
void connections_free(struct connections *set);
