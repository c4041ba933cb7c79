/* SPDX-License-Identifier: MIT */
/*
 * The stage that listens to the parsers of database protocols. It sends each query that has ended
 * to a sink, and keeps the list of those that are open.
 */
#pragma once

#include "cause/jobs.h"
#include "net/stream.h"
#include "proto/db/query.h"
#include "trace/consumer.h"

struct query_settings {
	struct roles roles;
	bool reveal;
	strings_t protocols; /* by name; none means all */
};

/*
 * @settings must last as long as the session. @jobs, unless NULL, is told of every query, and @next
 * may then be all zeroes. NULL if memory runs out.
 */
struct queries *queries_new(struct session *session, const struct query_settings *settings,
			    struct sink next, struct jobs *jobs);

/* Adds the wanted parsers, with this stage as their listener. Fails on an unknown name. */
int queries_add_protocols(struct queries *queries, struct stream_reader *reader);

/* For a struct open_source whose context is this stage. */
void queries_each_open(void *queries, open_visitor_t *visit, void *context);
