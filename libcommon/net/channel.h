/* SPDX-License-Identifier: MIT */
/* Where bytes or requests were seen: by which producer, and with which peer. */
#pragma once

#include "bpf/net/stream.h"
#include "report/value.h"

#define PEER_SIZE 116 /* "unix:" and the longest path */
#define PEER_WIDTH 21 /* of its column */
#define PEER_CELL_SIZE (PEER_SIZE + sizeof("…"))

struct channel {
	const char *source;   /* the producer's name */
	char peer[PEER_SIZE]; /* empty if unknown */
	bool hides_tls;	      /* the producer cannot tell whether there was any */
	bool tls;
};

/* Writes "1.2.3.4:80" or "[::1]:80"; or nothing, if @host is empty or too long. */
void channel_set_host(struct channel *channel, const char *host, size_t len, unsigned int port);

/* The same, or "unix:PATH". The peer stays unknown if the connection had been reset. */
void channel_set_address(struct channel *channel, const struct peer_address *peer);

struct value channel_peer(const struct channel *channel);

/* The same for a row. In text, a unix socket's path is shortened to its end, in @room. */
struct value channel_peer_cell(const struct channel *channel, char room[PEER_CELL_SIZE]);

/* For free(). NULL if memory runs out. */
struct channel *channel_copy(const struct channel *channel);
