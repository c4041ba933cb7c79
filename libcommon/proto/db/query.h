/* SPDX-License-Identifier: MIT */
/*
 * A query with its answer, in any database's protocol, and the listener to which parsers send them.
 * A parser owns its queries. It announces each with opened(), and before freeing it calls either
 * ended() or dropped().
 */
#pragma once

#include "net/channel.h"
#include "report/operation.h"
#include "util/slice.h"

#define STATEMENT_MAX 2048 /* as shown; a longer one is cut, and marked */
#define QUERY_STATUS_MAX 23
#define QUERY_OK "ok"

struct query {
	struct operation operation;    /* its origin is the thread that passed its first byte */
	const struct channel *channel; /* parsers leave it NULL, for their listener to set */
	struct query *next;	       /* for its parser's queue */
	struct pairing *pairing;       /* of its connection; see proto/db/pairing.h */
	void *note;		       /* for its listener */
	const char *protocol;
	struct buf statement; /* normalised, unless the listener reveals; empty if unknown */
	u64 rows;	      /* returned or changed, if @has_rows */
	enum role role;
	char status[QUERY_STATUS_MAX +
		    1]; /* QUERY_OK or the server's error code; empty if unknown */
	bool has_rows;
	bool statement_cut;
	bool owns_channel;
};

extern const struct operation_type query_type;

/* Shared by the parsers of a run. @owner is what a parser's open() was given. */
struct query_listener {
	/*
	 * The statement is known, and the answer is awaited. The listener may set its own fields.
	 */
	void (*opened)(struct query_listener *listener, void *owner, struct query *query);
	/* The query is over, well or badly. */
	void (*ended)(struct query_listener *listener, void *owner, const struct query *query);
	/* Its parser has lost its place or is being freed, so its end will not be seen. */
	void (*dropped)(struct query_listener *listener, void *owner, const struct query *query);
	bool reveals; /* statements keep their literals, keys and values */

	u64 unpaired;	   /* answers that belonged to no query that we saw */
	u64 breaks;	   /* times that a gap or bad framing made a parser lose its place */
	u64 compressed;	   /* connections that cannot be read because of compression */
	u64 gss_encrypted; /* likewise, because of GSSAPI */
};

/* An open query without a statement. Returns NULL when memory runs out. */
struct query *query_new(const char *protocol, enum role role, struct pairing *pairing);

static inline void query_free(struct query *query)
{
	operation_free((struct operation *)query);
}

/* Appends as much of @text as fits to the statement, and marks a cut. */
void query_add_text(struct query *query, struct slice text);

/* Keeps as much of @code as fits. */
void query_set_status(struct query *query, struct slice code);
