/* SPDX-License-Identifier: MIT */
/*
 * The stage that listens to the parsers of database protocols. It sends each query that has ended
 * to a sink, and keeps the list of those that are open.
 */
#pragma once

#include "net/stream.h"
#include "proto/db/query.h"
#include "trace/consumer.h"

struct query_settings {
	bool server, client; /* neither means both */
	bool reveal;
	strings_t protocols; /* by name; none means all */
};

/* @settings must last as long as the session. NULL if memory runs out. */
struct queries *queries_new(struct session *session, const struct query_settings *settings,
			    struct sink next);

/* Adds the wanted parsers, with this stage as their listener. Fails on an unknown name. */
int queries_add_protocols(struct queries *queries, struct stream_reader *reader);

/* @was_shown is the visitor's to set, and lasts as long as the query. */
typedef void open_query_visitor_t(void *context, const struct operation *operation,
				  bool *was_shown);

/* Visits each open query. After the run, those are the ones that were open at its end. */
void queries_each_open(void *queries, open_query_visitor_t *visit, void *context);
