// SPDX-License-Identifier: MIT
/* The columns of a request, and how the other events fit into them. */
#include "print.h"

#include <stdio.h>

#include "proto/http/redact.h"
#include "report/output.h"
#include "report/perfetto.h"

#define STATUS_SIZE 24

#define LAYOUT_WITH(gc) "TIME,PID,ROLE,PEER,STATUS,LATENCY," gc "METHOD,URL"
#define LAYOUT LAYOUT_WITH("")

static const struct column columns[] = {
	{ "role", "ROLE", -6 },
	{ "method", "METHOD", -7 },
	{ "url", "URL", -20 },
	{ "route", "ROUTE", -20 },
	{ "status", "STATUS", sizeof("200/aborted") - 1 },
	{ "grpc_status", "GRPC", 4 },
	{ "outcome", "OUTCOME", -8 },
	{ "latency_ns", "LATENCY", 10 },
	{ "queue_ns", "QUEUE", 10 },
	{ "ttfb_ns", "TTFB", 10 },
	{ "request_bytes", "REQ_BYTES", 9 },
	{ "response_bytes", "RESP_BYTES", 10 },
	{ "peer", "PEER", -PEER_WIDTH },
	{ "protocol", "PROTOCOL", -8 },
	{ "tls", "TLS", -5 },
	{ "source", "SOURCE", -6 },
	{ "joined_late", "JOINED_LATE", -11 },
	{ "headers", "HEADERS", -7 },
	{ "gc_ns", "GC", 10 },
};

static const char *default_layout(const struct settings *settings)
{
	if (settings->headers.len)
		return settings->traffic.gc ? LAYOUT_WITH("GC,") ",HEADERS" : LAYOUT ",HEADERS";
	return settings->traffic.gc ? LAYOUT_WITH("GC,") : LAYOUT;
}

int printer_init(struct printer *printer, const struct settings *settings)
{
	*printer = (struct printer){ settings, ROW_TYPE("request", columns, LAYOUT) };
	if (settings->headers.len > HEADERS_MAX)
		return fail_usage("too many headers are named; give at most %d", HEADERS_MAX);
	return row_set_layout(&printer->row, settings->traffic.columns ?: default_layout(settings));
}

static struct value value_unless_zero(u64 number)
{
	return number ? value_uint(number) : value_unknown();
}

/* Text adds what a status alone would hide, as in "200/aborted", or "200/14" for gRPC. */
static struct value value_status(const struct exchange *exchange, enum outcome outcome,
				 char text[STATUS_SIZE])
{
	if (output.json)
		return value_unless_zero(exchange->status);
	if (!exchange->status)
		return value_text(outcome == OUTCOME_COMPLETE ? NULL : outcome_name(outcome));
	if (outcome != OUTCOME_COMPLETE)
		snprintf(text, STATUS_SIZE, "%u/%s", exchange->status, outcome_name(outcome));
	else if (exchange->has_grpc_status)
		snprintf(text, STATUS_SIZE, "%u/%u", exchange->status, exchange->grpc_status);
	else
		return value_uint(exchange->status);
	return value_text(text);
}

/* A URL or the value of a @header, with its secrets hidden. Valid until @room is used again. */
static struct value value_private(struct printer *printer, const char *header,
				  const struct buf *text, bool cut, struct buf *room)
{
	const struct settings *settings = printer->settings;
	enum redaction redaction = settings->redact ? REDACT_VALUES : REDACT_SECRETS;

	room->len = 0;
	redact(room, header, slice_of(text), cut, settings->reveal ? REDACT_NOTHING : redaction);
	return value_bytes(room->data ?: "", room->len, cut);
}

static struct value value_url(struct printer *printer, const struct exchange *exchange)
{
	if (!exchange->url.len)
		return value_unknown();
	return value_private(printer, NULL, &exchange->url, exchange->url_cut,
			     &printer->redacted[HEADERS_MAX]);
}

/* The request's header of each name, or else the response's. */
static struct value value_headers(struct printer *printer, const struct exchange *exchange,
				  struct value *items)
{
	const strings_t *names = &printer->settings->headers;

	for (size_t i = 0; i < names->len; i++) {
		const struct http_header *header =
			exchange_header(exchange, i, HTTP_REQUEST) ?:
				exchange_header(exchange, i, HTTP_RESPONSE);

		items[i] = header ? value_private(printer, names->items[i], &header->value,
						  header->cut, &printer->redacted[i]) :
				    value_unknown();
		items[i].name = names->items[i];
	}
	return names->len ? value_dict(items, names->len) : (struct value){};
}

void print_request(struct printer *printer, const struct traffic_row *row)
{
	const struct exchange *exchange = (const struct exchange *)row->operation;
	const struct origin origin = operation_event(&exchange->operation);
	const struct channel *channel = exchange->channel;
	struct value headers[HEADERS_MAX];
	char status[STATUS_SIZE];
	bool got_nothing = exchange->operation.outcome == OUTCOME_ABORTED &&
			   exchange->bytes[HTTP_REQUEST] && !exchange->bytes[HTTP_RESPONSE];
	const struct value values[ARRAY_SIZE(columns)] = {
		value_text(role_name(exchange->role)),
		value_method(exchange),
		value_url(printer, exchange),
		row->reading.name,
		value_status(exchange, exchange->operation.outcome, status),
		exchange->has_grpc_status ? value_uint(exchange->grpc_status) : value_unknown(),
		value_text(outcome_name(exchange->operation.outcome)),
		operation_elapsed(&exchange->operation, exchange->operation.end),
		operation_queued(&exchange->operation),
		operation_elapsed(&exchange->operation, exchange->first_byte),
		value_unless_zero(exchange->bytes[HTTP_REQUEST]),
		got_nothing ? value_uint(0) : value_unless_zero(exchange->bytes[HTTP_RESPONSE]),
		channel_peer_cell(channel, printer->peer),
		value_text(exchange->protocol),
		channel->hides_tls ? value_unknown() : value_bool(channel->tls),
		value_text(channel->source),
		value_bool(exchange->joined_late),
		value_headers(printer, exchange, headers),
		exchange->operation.paused,
	};

	row_event(&printer->row, &origin, values, &row->stack);
}

/* In JSON an event has its own @type. In text, @values fill the request's columns, by name. */
static void print_event(struct printer *printer, struct row_type type, struct origin origin,
			const struct value *values, size_t count, const struct value *stack)
{
	struct value cells[ARRAY_SIZE(columns)] = {};

	if (output.json) {
		row_event(&type, &origin, values, stack);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		for (size_t j = 0; j < count; j++) {
			if (streq(columns[i].name, values[j].name))
				cells[i] = values[j];
		}
	}
	row_event(&printer->row, &origin, cells, stack);
}

void print_start(struct printer *printer, const struct exchange *exchange, struct value route)
{
	static const struct column fields[] = { { "role" },  { "method" }, { "url" },
						{ "route" }, { "peer" },   { "protocol" },
						{ "source" } };
	const struct value values[] = {
		value_named("role", value_text(role_name(exchange->role))),
		value_named("method", value_method(exchange)),
		value_named("url", value_url(printer, exchange)),
		value_named("route", route),
		value_named("peer", channel_peer_cell(exchange->channel, printer->peer)),
		value_named("protocol", value_text(exchange->protocol)),
		value_named("source", value_text(exchange->channel->source)),
		value_named("status", value_text("->")),
	};

	print_event(printer, (struct row_type)ROW_TYPE("request_start", fields, NULL),
		    operation_event(&exchange->operation), values, ARRAY_SIZE(values), NULL);
}

void print_open(struct printer *printer, const struct traffic_row *row)
{
	static const struct column fields[] = { { "role" },	{ "method" }, { "url" },
						{ "route" },	{ "peer" },   { "age_ns" },
						{ "queue_ns" }, { "status" }, { "protocol" },
						{ "source" },	{ "headers" } };
	const struct exchange *exchange = (const struct exchange *)row->operation;
	const struct operation *operation = row->operation;
	struct origin origin = operation->origin;
	struct value headers[HEADERS_MAX];
	char status[STATUS_SIZE];
	const struct value values[] = {
		value_named("role", value_text(role_name(exchange->role))),
		value_named("method", value_method(exchange)),
		value_named("url", value_url(printer, exchange)),
		value_named("route", row->reading.name),
		value_named("peer", channel_peer_cell(exchange->channel, printer->peer)),
		value_named("latency_ns", operation_elapsed(operation, row->now)),
		value_named("queue_ns", operation_queued(operation)),
		value_named("status", value_status(exchange, OUTCOME_OPEN, status)),
		value_named("protocol", value_text(exchange->protocol)),
		value_named("source", value_text(exchange->channel->source)),
		value_named("headers", value_headers(printer, exchange, headers)),
		value_named("outcome", value_text(outcome_name(OUTCOME_OPEN))),
	};

	origin.time = row->now;
	print_event(printer, (struct row_type)ROW_TYPE("open_request", fields, NULL), origin,
		    values, ARRAY_SIZE(values), &row->stack);
}

void print_connection(struct printer *printer, const struct connection *connection)
{
	static const struct column fields[] = {
		{ "event" }, { "role" }, { "peer" }, { "duration_ns" }, { "source" }
	};
	const struct operation *operation = &connection->operation;
	bool is_end = operation->outcome != OUTCOME_OPEN;
	const struct value values[] = {
		value_named("status", value_text(is_end ? "end" : "accept")),
		value_named("role", value_text(role_name(ROLE_SERVER))),
		value_named("peer", channel_peer_cell(&connection->channel, printer->peer)),
		value_named("latency_ns", is_end ? operation_elapsed(operation, operation->end) :
						   (struct value){}),
		value_named("source", value_text(connection->channel.source)),
	};

	print_event(printer, (struct row_type)ROW_TYPE("connection", fields, NULL),
		    operation_event(operation), values, ARRAY_SIZE(values), NULL);
}

void print_pause(struct printer *printer, const struct pause *pause)
{
	const struct value values[] = {
		value_named("role", value_text("gc")),
		value_named("latency_ns",
			    operation_elapsed(&pause->operation, pause->operation.end)),
		value_named("method", value_text(pause->runtime)),
		value_named("url", value_text(pause->kind)),
		value_named("route", value_text(pause->kind)),
	};

	if (output.json)
		pause_print(pause, NULL);
	else
		print_event(printer, printer->row, operation_event(&pause->operation), values,
			    ARRAY_SIZE(values), NULL);
}

void print_slice(struct printer *printer, const struct traffic_row *row)
{
	const struct exchange *exchange = (const struct exchange *)row->operation;
	const struct value details[] = {
		value_named("role", value_text(role_name(exchange->role))),
		value_named("url", value_url(printer, exchange)),
		value_named("status", value_unless_zero(exchange->status)),
		value_named("peer", channel_peer(exchange->channel)),
	};

	perfetto_add(&exchange->operation,
		     (struct value[]){ row->reading.group, row->reading.name },
		     value_dict(details, ARRAY_SIZE(details)));
}

void printer_free(struct printer *printer)
{
	array_for_each(text, printer->redacted)
		buf_free(text);
}
