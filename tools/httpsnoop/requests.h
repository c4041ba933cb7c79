/* SPDX-License-Identifier: MIT */
/* Where the exchanges of every source end up: as rows, and counted by route. */
#pragma once

#include "exchange.h"
#include "filter.h"
#include "report/series.h"

#define PEER_SIZE 116 /* "unix:" and the longest path */

struct request_settings {
	bool server, client; /* neither means both */
	bool hist, top;
	bool starts, connections, gc;
	bool redact;
	struct filter filter;
	strings_t routes;
	strings_t headers;
	const char *columns;
};

extern struct request_settings request_settings;

/* How an exchange came to be seen. */
struct channel {
	const char *source;
	char peer[PEER_SIZE]; /* empty if unknown */
	bool hides_tls;	      /* the source cannot tell whether there was any */
	bool tls;
};

/* Checks the settings. */
int requests_configure(void);

bool requests_wants(enum http_role role);
void requests_begin(const struct channel *channel, const struct exchange *exchange);
void requests_add(const struct channel *channel, const struct exchange *exchange);
int requests_report(const struct period *period);
void requests_free(void);

/* Writes "1.2.3.4:80" or "[::1]:80"; or nothing, if @host is empty or too long. */
void channel_set_peer(struct channel *channel, struct slice host, unsigned int port);
