// SPDX-License-Identifier: MIT
#include "print.h"

#include <stdio.h>

#include "redact.h"
#include "report/output.h"
#include "report/perfetto.h"
#include "util/clock.h"

#define HEADERS_MAX 16
#define LAYOUT_WITH(gc) "TIME,PID,ROLE,PEER,STATUS,LATENCY," gc "METHOD,URL"
#define LAYOUT LAYOUT_WITH("")

static const struct column columns[] = {
	{ "role", "ROLE", -6 },
	{ "method", "METHOD", -6 },
	{ "url", "URL", -20 },
	{ "route", "ROUTE", -20 },
	{ "status", "STATUS", 6 },
	{ "grpc_status", "GRPC", 4 },
	{ "outcome", "OUTCOME", -8 },
	{ "latency_ns", "LATENCY", 10 },
	{ "ttfb_ns", "TTFB", 10 },
	{ "request_bytes", "REQ_BYTES", 9 },
	{ "response_bytes", "RESP_BYTES", 10 },
	{ "peer", "PEER", -21 },
	{ "protocol", "PROTOCOL", -8 },
	{ "tls", "TLS", -5 },
	{ "source", "SOURCE", -6 },
	{ "headers", "HEADERS", -7 },
	{ "gc_ns", "GC", 10 },
};

static struct row_type request_row = ROW_TYPE("request", columns, LAYOUT);
static struct buf redacted[HEADERS_MAX + 1]; /* each header, and then the URL */

static const char *default_layout(void)
{
	if (request_settings.headers.len)
		return request_settings.gc ? LAYOUT_WITH("GC,") ",HEADERS" : LAYOUT ",HEADERS";
	return request_settings.gc ? LAYOUT_WITH("GC,") : LAYOUT;
}

int print_configure(void)
{
	if (request_settings.headers.len > HEADERS_MAX)
		return fail_usage("too many headers are named; give at most %d", HEADERS_MAX);
	return row_set_layout(&request_row, request_settings.columns ?: default_layout());
}

static struct value value_unless_zero(u64 number)
{
	return number ? value_uint(number) : value_unknown();
}

/* A failed gRPC call has the status 200, so text shows both, as in "200/14". */
static struct value value_status(const struct exchange *exchange)
{
	static char both[24];

	if (output.json || !exchange->status || !exchange->has_grpc_status)
		return value_unless_zero(exchange->status);
	snprintf(both, sizeof(both), "%u/%u", exchange->status, exchange->grpc_status);
	return value_text(both);
}

static struct value value_elapsed(const struct exchange *exchange, u64 time)
{
	u64 elapsed;

	return exchange_elapsed(exchange, time, &elapsed) ? value_duration(elapsed) :
							    value_unknown();
}

/* Text that may hold a query. With --redact, it lasts until @room is used again. */
static struct value value_private(const struct buf *text, bool cut, struct buf *room)
{
	if (request_settings.redact) {
		room->len = 0;
		redact(room, slice_of(text));
		text = room;
	}
	return value_bytes(text->data ?: "", text->len, cut);
}

static struct value value_url(const struct exchange *exchange)
{
	if (!exchange->url.len)
		return value_unknown();
	return value_private(&exchange->url, exchange->url_cut, &redacted[HEADERS_MAX]);
}

struct value value_method(const struct exchange *exchange)
{
	return value_unless_empty(exchange->method, strlen(exchange->method), exchange->method_cut);
}

static struct value value_peer(const struct channel *channel)
{
	return value_unless_empty(channel->peer, strlen(channel->peer), false);
}

/* The request's header of each name, or else the response's. */
static struct value value_headers(const struct exchange *exchange, struct value *items)
{
	const strings_t *names = &request_settings.headers;

	for (size_t i = 0; i < names->len; i++) {
		const struct http_header *header =
			exchange_header(exchange, i, HTTP_REQUEST) ?:
				exchange_header(exchange, i, HTTP_RESPONSE);

		items[i] = header ? value_private(&header->value, header->cut, &redacted[i]) :
				    value_unknown();
		items[i].name = names->items[i];
	}
	return names->len ? value_dict(items, names->len) : (struct value){};
}

void print_request(const struct channel *channel, const struct exchange *exchange,
		   struct value route, struct value gc)
{
	struct value headers[HEADERS_MAX];
	struct origin origin = exchange->origin;
	bool got_nothing = exchange->outcome == HTTP_ABORTED && exchange->bytes[HTTP_REQUEST] &&
			   !exchange->bytes[HTTP_RESPONSE];
	const struct value values[ARRAY_SIZE(columns)] = {
		value_text(http_role_name(exchange->role)),
		value_method(exchange),
		value_url(exchange),
		route,
		value_status(exchange),
		exchange->has_grpc_status ? value_uint(exchange->grpc_status) : value_unknown(),
		value_text(http_outcome_name(exchange->outcome)),
		value_elapsed(exchange, exchange->end),
		value_elapsed(exchange, exchange->first_byte),
		value_unless_zero(exchange->bytes[HTTP_REQUEST]),
		got_nothing ? value_uint(0) : value_unless_zero(exchange->bytes[HTTP_RESPONSE]),
		value_peer(channel),
		value_text(exchange->protocol),
		channel->hides_tls ? value_unknown() : value_bool(channel->tls),
		value_text(channel->source),
		value_headers(exchange, headers),
		gc,
	};

	origin.time = exchange->end ?: clock_now();
	row_event(&request_row, &origin, values);
}

/* In text, the other events take the request's columns: those that @values name. */
static void print_in_columns(const struct origin *origin, const struct value *values, size_t count)
{
	struct value cells[ARRAY_SIZE(columns)] = {};

	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		for (size_t j = 0; j < count; j++) {
			if (streq(columns[i].name, values[j].name))
				cells[i] = values[j];
		}
	}
	row_event(&request_row, origin, cells);
}

void print_start(const struct moment *moment, struct value route)
{
	static const struct column fields[] = { { "role" },  { "method" }, { "url" },
						{ "route" }, { "peer" },   { "protocol" },
						{ "source" } };
	static struct row_type type = ROW_TYPE("request_start", fields, NULL);
	const struct exchange *exchange = moment->exchange;
	const struct value values[] = {
		value_named("role", value_text(http_role_name(exchange->role))),
		value_named("method", value_method(exchange)),
		value_named("url", value_url(exchange)),
		value_named("route", route),
		value_named("peer", value_peer(&moment->channel)),
		value_named("protocol", value_text(exchange->protocol)),
		value_named("source", value_text(moment->channel.source)),
		value_named("status", value_text("->")),
	};

	if (output.json)
		row_event(&type, &moment->origin, values);
	else
		print_in_columns(&moment->origin, values, ARRAY_SIZE(values));
}

void print_connection(const struct moment *moment)
{
	static const struct column fields[] = {
		{ "event" }, { "role" }, { "peer" }, { "duration_ns" }, { "source" }
	};
	static struct row_type type = ROW_TYPE("connection", fields, NULL);
	bool is_end = moment->kind == MOMENT_HANGUP;
	struct value duration = value_duration(moment->origin.time - moment->accepted_at);
	const struct value values[] = {
		value_named("status", value_text(is_end ? "end" : "accept")),
		value_named("role", value_text(http_role_name(HTTP_SERVER))),
		value_named("peer", value_peer(&moment->channel)),
		value_named("latency_ns", is_end ? duration : (struct value){}),
		value_named("source", value_text(moment->channel.source)),
	};

	if (output.json)
		row_event(&type, &moment->origin, values);
	else
		print_in_columns(&moment->origin, values, ARRAY_SIZE(values));
}

void print_pause(const struct pause *pause)
{
	const struct value values[] = {
		value_named("role", value_text("gc")),
		value_named("latency_ns", value_duration(pause->duration)),
		value_named("method", value_text(pause->runtime)),
		value_named("url", value_text(pause->kind)),
		value_named("route", value_text(pause->kind)),
	};

	if (output.json)
		pause_print(pause);
	else
		print_in_columns(&pause->origin, values, ARRAY_SIZE(values));
}

void print_slice(const struct channel *channel, const struct exchange *exchange, struct value route,
		 u64 latency)
{
	const struct value details[] = {
		value_named("role", value_text(http_role_name(exchange->role))),
		value_named("url", value_url(exchange)),
		value_named("status", value_unless_zero(exchange->status)),
		value_named("peer", value_peer(channel)),
	};

	perfetto_add(&(struct slice_of_time){
		.category = "http",
		.name = { value_method(exchange), route },
		.origin = &exchange->origin,
		.start = exchange->start,
		.duration = latency,
		.overlaps = true,
		.details = value_dict(details, ARRAY_SIZE(details)),
	});
}

void print_free(void)
{
	array_for_each(text, redacted)
		buf_free(text);
}
