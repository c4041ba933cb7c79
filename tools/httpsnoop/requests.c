// SPDX-License-Identifier: MIT
#include "requests.h"

#include <stdio.h>

#include "redact.h"
#include "report/output.h"
#include "report/perfetto.h"
#include "report/row.h"
#include "report/totals.h"
#include "timeline.h"
#include "top.h"
#include "util/clock.h"

#define HEADERS_MAX 16
#define LAYOUT_WITH(gc) "TIME,PID,ROLE,PEER,STATUS,LATENCY," gc "METHOD,URL"
#define LAYOUT LAYOUT_WITH("")

struct request_settings request_settings;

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
static struct route_hists hists;
static struct buf route;
static struct buf redacted[HEADERS_MAX + 1]; /* each header, and then the URL */

static void on_moment(const struct moment *moment);

static const char *default_layout(void)
{
	if (request_settings.headers.len)
		return request_settings.gc ? LAYOUT_WITH("GC,") ",HEADERS" : LAYOUT ",HEADERS";
	return request_settings.gc ? LAYOUT_WITH("GC,") : LAYOUT;
}

int requests_configure(void)
{
	const struct request_settings *settings = &request_settings;

	vec_for_each(template, &settings->routes) {
		if (**template != '/')
			return fail_usage("--route '%s' is no path; write it as in /users/:name",
					  *template);
	}
	if (settings->headers.len > HEADERS_MAX)
		return fail_usage("too many headers are named; give at most %d", HEADERS_MAX);
	timeline_on_moment = on_moment;
	return filter_check(&settings->filter) ?:
		       settings->top ?
		       top_configure(settings->columns, settings->gc) :
		       row_set_layout(&request_row, settings->columns ?: default_layout());
}

bool requests_wants(enum http_role role)
{
	return request_settings.server == request_settings.client ||
	       request_settings.server == (role == HTTP_SERVER);
}

void channel_set_peer(struct channel *channel, struct slice host, unsigned int port)
{
	bool is_v6 = memchr(host.data, ':', host.len);

	snprintf(channel->peer, sizeof(channel->peer), "%s%.*s%s:%u", is_v6 ? "[" : "",
		 (int)min(host.len, PEER_SIZE - 16), host.data, is_v6 ? "]" : "", port);
}

static struct value value_unless_empty(const char *text, size_t len, bool cut)
{
	return value_bytes(len ? text : NULL, len, cut);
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
		redact(room, (struct slice){ text->data, text->len });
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

static struct value value_method(const struct exchange *exchange)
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

static void print(const struct channel *channel, const struct exchange *exchange, struct value gc)
{
	struct value headers[HEADERS_MAX];
	struct origin origin = exchange->origin;
	bool got_nothing = exchange->outcome == HTTP_ABORTED && exchange->bytes[HTTP_REQUEST] &&
			   !exchange->bytes[HTTP_RESPONSE];
	const struct value values[ARRAY_SIZE(columns)] = {
		value_text(http_role_name(exchange->role)),
		value_method(exchange),
		value_url(exchange),
		value_unless_empty(route.data, route.len, false),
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

static bool is_printed(bool is_timed, u64 latency)
{
	if (output.slower == SLOWER_UNSET)
		return !request_settings.hist && !request_settings.top && !output.metrics;
	return !output.slower || (is_timed && latency >= output.slower);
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

static void print_start(const struct moment *moment)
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
		value_named("route", value_unless_empty(route.data, route.len, false)),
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

static void print_connection(const struct moment *moment)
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

static void print_pause(const struct pause *pause)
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

/* Sets @route, and returns whether it is a template. */
static bool find_route(const struct exchange *exchange)
{
	route.len = 0;
	if (route_of(&route, slice_of(&exchange->url), &request_settings.routes))
		return true;
	if (!exchange->route.len)
		return false;
	route.len = 0;
	buf_add(&route, exchange->route.data, exchange->route.len);
	return true;
}

static bool is_error(const struct exchange *exchange)
{
	return exchange->status >= 500 || exchange->outcome == HTTP_ABORTED ||
	       (exchange->has_grpc_status && exchange->grpc_status);
}

static void add_slice(const struct channel *channel, const struct exchange *exchange, u64 latency)
{
	const struct value details[] = {
		value_named("role", value_text(http_role_name(exchange->role))),
		value_named("url", value_url(exchange)),
		value_named("status",
			    exchange->status ? value_uint(exchange->status) : value_unknown()),
		value_named("peer", value_peer(channel)),
	};

	perfetto_add(&(struct slice_of_time){
		.category = "http",
		.name = { value_method(exchange),
			  value_unless_empty(route.data, route.len, false) },
		.origin = &exchange->origin,
		.start = exchange->start,
		.duration = latency,
		.overlaps = true,
		.details = value_dict(details, ARRAY_SIZE(details)),
	});
}

static void on_end(const struct channel *channel, const struct exchange *exchange)
{
	struct value latency = value_elapsed(exchange, exchange->end);
	bool is_template = find_route(exchange);
	const struct route_sample sample = {
		.role = exchange->role,
		.method = value_method(exchange),
		.route = { route.data, route.len },
		.is_template = is_template,
		.is_error = is_error(exchange),
		.latency = exchange->outcome == HTTP_COMPLETE ? latency : value_unknown(),
		.gc = request_settings.gc ? timeline_paused(exchange) : (struct value){},
	};

	if (is_printed(latency.kind == VALUE_DURATION, latency.number))
		print(channel, exchange, sample.gc);
	if (output.timeline && latency.kind == VALUE_DURATION)
		add_slice(channel, exchange, latency.number);
	if (request_settings.hist || request_settings.top || output.metrics)
		route_hists_add(&hists, &sample);
}

static void on_moment(const struct moment *moment)
{
	switch (moment->kind) {
	case MOMENT_START:
		find_route(moment->exchange);
		print_start(moment);
		break;
	case MOMENT_END:
		on_end(&moment->channel, moment->exchange);
		break;
	case MOMENT_ACCEPT:
	case MOMENT_HANGUP:
		print_connection(moment);
		break;
	case MOMENT_PAUSE:
		if (is_printed(true, moment->pause.duration))
			print_pause(&moment->pause);
		break;
	}
}

static void add_moment(enum moment_kind kind, const struct channel *channel,
		       const struct exchange *exchange, u64 time)
{
	struct moment moment = { kind, exchange->origin, *channel, exchange };

	moment.origin.time = time ?: clock_now();
	timeline_add(&moment);
}

void requests_begin(const struct channel *channel, const struct exchange *exchange)
{
	if (filter_takes_request(&request_settings.filter, exchange))
		add_moment(MOMENT_START, channel, exchange, exchange->start);
}

void requests_add(const struct channel *channel, const struct exchange *exchange)
{
	const struct filter *filter = &request_settings.filter;

	totals.events++;
	if (filter_takes_request(filter, exchange) && filter_takes_status(filter, exchange->status))
		add_moment(MOMENT_END, channel, exchange, exchange->end);
}

int requests_report(const struct period *period)
{
	return (request_settings.top ? top_report : route_hists_report)(&hists, period);
}

void requests_free(void)
{
	route_hists_free(&hists);
	buf_free(&route);
	array_for_each(text, redacted)
		buf_free(text);
}
