/* SPDX-License-Identifier: MIT */
/* Reading HTTP from sockets and TLS libraries, for httpsnoop and for other users of cause/why.h. */
#pragma once

#include "cause/jobs.h"
#include "net/stream.h"
#include "proto/http/listener.h"
#include "trace/session.h"

struct value value_method(const struct exchange *exchange);

/* Valid until @room is used again. One that was derived from a cut path is marked as cut too. */
struct value value_route(const struct exchange *exchange, const strings_t *templates,
			 struct buf *room, bool *is_template);

/* What a listener of the HTTP parsers needs for the two calls below. */
struct exchange_notes {
	struct jobs *jobs; /* may be NULL */
	const strings_t *templates;
	struct buf route; /* the listener frees it */
};

/* Both complete @exchange and @stream from each other, and tell the jobs. */
void exchange_note_opened(struct exchange_notes *notes, struct exchange *exchange,
			  struct stream *stream);
void exchange_note_ended(struct exchange_notes *notes, struct exchange *exchange,
			 struct stream *stream);

/* Has the HTTP parsers. With @jobs it has those of databases too, to name the calls. */
struct stream_reader exchanges_reader(struct session *session, struct listener *listener,
				      struct jobs *jobs);

/*
 * For a tool that does not list requests itself: reads all requests and queries, and tells @jobs of
 * them. @served, if it has a take(), gets each request that a traced server has answered.
 * @templates must last as long as the session.
 */
void exchanges_follow(struct session *session, struct jobs *jobs, const strings_t *templates,
		      struct sink served);
