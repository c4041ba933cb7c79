// SPDX-License-Identifier: MIT
/* What every listener of the HTTP parsers does, and a listener that does no more than that. */
#include "traffic/exchanges.h"

#include "net/tls.h"
#include "proto/fastcgi/fastcgi.h"
#include "proto/http/route.h"
#include "proto/http1/http1.h"
#include "proto/http2/http2.h"
#include "traffic/queries.h"

struct value value_method(const struct exchange *exchange)
{
	return value_unless_empty(exchange->method, strlen(exchange->method), exchange->method_cut);
}

struct value value_route(const struct exchange *exchange, const strings_t *templates,
			 struct buf *room, bool *is_template)
{
	struct slice url = slice_of(&exchange->url);

	room->len = 0;
	*is_template = route_of(room, url, templates);
	if (*is_template || !exchange->route.len)
		return value_unless_empty(room->data, room->len,
					  exchange->url_cut && !url_has_query(url));
	*is_template = true;
	return value_bytes(exchange->route.data, exchange->route.len, false);
}

/* A server's request is labelled by its key, and a client's as a call. */
static const struct label *label_of(struct exchange_notes *notes, const struct exchange *exchange)
{
	bool is_final;
	const struct value method = value_named("method", value_method(exchange));
	const struct value route = value_named(
		"route", value_route(exchange, notes->templates, &notes->route, &is_final));
	const struct value key[] = { value_named("role", value_text(role_name(exchange->role))),
				     method, route };
	const struct value call[] = { value_named("protocol", value_text("http")),
				      value_named("peer", channel_peer(exchange->channel)), method,
				      route };

	return exchange->role == ROLE_SERVER ? label_new(key, ARRAY_SIZE(key)) :
					       label_new(call, ARRAY_SIZE(call));
}

void exchange_note_opened(struct exchange_notes *notes, struct exchange *exchange,
			  struct stream *stream)
{
	stream->is_server = exchange->role == ROLE_SERVER;
	stream->multiplexes = stream->protocol == &http2_protocol;
	exchange->operation.stack_time = stream->write_time;
	exchange->channel = &stream->channel;
	if (stream->join == JOIN_AT_ANSWER && !exchange->protocol)
		exchange->operation.start = stream->request_at;
	if (notes->jobs)
		jobs_open(notes->jobs, &exchange->operation, exchange->role, stream,
			  label_of(notes, exchange));
}

void exchange_note_ended(struct exchange_notes *notes, struct exchange *exchange,
			 struct stream *stream)
{
	stream->is_recognised = true;
	if (notes->jobs)
		jobs_close(notes->jobs, &exchange->operation, stream);
	if (stream->is_refused && exchange->operation.outcome == OUTCOME_COMPLETE)
		exchange->operation.outcome = OUTCOME_ABORTED;
}

struct stream_reader exchanges_reader(struct session *session, struct listener *listener,
				      struct jobs *jobs)
{
	static const struct query_settings every_query;
	struct stream_reader reader = { .explains = jobs,
					.take_turn = jobs ? jobs_take_turn : NULL,
					.turn_context = jobs };
	struct queries *queries =
		jobs ? queries_new(session, &every_query, (struct sink){}, jobs) : NULL;

	if (queries)
		queries_add_protocols(queries, &reader);
	/* These take any stream, so they come last. */
	stream_reader_add(&reader, &fastcgi_protocol, SPEAKS_HTTP, listener);
	stream_reader_add(&reader, &http2_protocol, SPEAKS_HTTP, listener);
	stream_reader_add(&reader, &http1_protocol, SPEAKS_HTTP, listener);
	return reader;
}

struct follower {
	struct listener listener;
	struct session *session;
	struct exchange_notes notes;
	struct sink served;
};

static void on_opened(struct listener *listener, void *stream, struct exchange *exchange)
{
	exchange_note_opened(&((struct follower *)listener)->notes, exchange, stream);
}

static void on_ended(struct listener *listener, void *stream, const struct exchange *exchange)
{
	struct follower *follower = (struct follower *)listener;
	struct exchange end = *exchange;

	exchange_note_ended(&follower->notes, &end, stream);
	if (follower->served.take && end.role == ROLE_SERVER &&
	    end.operation.outcome == OUTCOME_COMPLETE)
		sink_send(&follower->served, &end.operation);
}

static bool on_dropped(struct listener *listener, void *stream, const struct exchange *exchange)
{
	struct follower *follower = (struct follower *)listener;
	struct operation last = exchange->operation;

	if (!follower->session->is_finishing)
		jobs_close(follower->notes.jobs, &last, stream);
	return true;
}

static void free_follower(void *context)
{
	buf_free(&((struct follower *)context)->notes.route);
}

void exchanges_follow(struct session *session, struct jobs *jobs, const strings_t *templates,
		      struct sink served)
{
	static const struct consumer_type type = { .free = free_follower };
	struct follower *follower = consumer_new(session, &type, sizeof(*follower));
	struct stream_reader reader;

	if (!follower)
		return;
	*follower = (struct follower){
		{ .opened = on_opened, .ended = on_ended, .dropped = on_dropped },
		session,
		{ jobs, templates },
		served
	};
	reader = exchanges_reader(session, &follower->listener, jobs);
	reader.is_internal = true;
	sockets_new(session, reader, tls_new(session, reader));
}
