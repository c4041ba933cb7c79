// SPDX-License-Identifier: MIT
#include "requests.h"

#include <stdio.h>

#include "report/output.h"
#include "report/row.h"
#include "report/totals.h"
#include "route_hist.h"
#include "util/clock.h"

#define HEADERS_MAX 16
#define LAYOUT "TIME,PID,ROLE,PEER,STATUS,LATENCY,METHOD,URL"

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
};

static struct row_type request_row = ROW_TYPE("request", columns, LAYOUT);
static struct route_hists hists;
static struct buf route;

int requests_configure(void)
{
	const struct request_settings *settings = &request_settings;
	const char *layout = settings->headers.len ? LAYOUT ",HEADERS" : LAYOUT;

	vec_for_each(template, &settings->routes) {
		if (**template != '/')
			return fail_usage("--route '%s' is no path; write it as in /users/:name",
					  *template);
	}
	if (settings->headers.len > HEADERS_MAX)
		return fail_usage("too many headers are named; give at most %d", HEADERS_MAX);
	return row_set_layout(&request_row, settings->columns ?: layout);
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

/* The request's header of each name, or else the response's. */
static struct value value_headers(const struct exchange *exchange, struct value *items)
{
	const strings_t *names = &request_settings.headers;

	for (size_t i = 0; i < names->len; i++) {
		const struct http_header *header =
			exchange_header(exchange, i, HTTP_REQUEST) ?:
				exchange_header(exchange, i, HTTP_RESPONSE);

		items[i] = header ? value_bytes(header->value.data ?: "", header->value.len,
						header->cut) :
				    value_unknown();
		items[i].name = names->items[i];
	}
	return names->len ? value_dict(items, names->len) : (struct value){};
}

static void print(const struct channel *channel, const struct exchange *exchange,
		  struct value method)
{
	struct value headers[HEADERS_MAX];
	struct origin origin = exchange->origin;
	bool got_nothing = exchange->outcome == HTTP_ABORTED && exchange->bytes[HTTP_REQUEST] &&
			   !exchange->bytes[HTTP_RESPONSE];
	const struct value values[ARRAY_SIZE(columns)] = {
		value_text(http_role_name(exchange->role)),
		method,
		value_unless_empty(exchange->url.data, exchange->url.len, exchange->url_cut),
		value_unless_empty(route.data, route.len, false),
		value_status(exchange),
		exchange->has_grpc_status ? value_uint(exchange->grpc_status) : value_unknown(),
		value_text(http_outcome_name(exchange->outcome)),
		value_elapsed(exchange, exchange->end),
		value_elapsed(exchange, exchange->first_byte),
		value_unless_zero(exchange->bytes[HTTP_REQUEST]),
		got_nothing ? value_uint(0) : value_unless_zero(exchange->bytes[HTTP_RESPONSE]),
		value_unless_empty(channel->peer, strlen(channel->peer), false),
		value_text(exchange->protocol),
		channel->hides_tls ? value_unknown() : value_bool(channel->tls),
		value_text(channel->source),
		value_headers(exchange, headers),
	};

	origin.time = exchange->end ?: clock_now();
	row_event(&request_row, &origin, values);
}

static bool is_printed(bool is_timed, u64 latency)
{
	if (output.slower == SLOWER_UNSET)
		return !request_settings.hist;
	return !output.slower || (is_timed && latency >= output.slower);
}

void requests_add(const struct channel *channel, const struct exchange *exchange)
{
	struct slice url = { exchange->url.data, exchange->url.len };
	struct value method = value_unless_empty(exchange->method, strlen(exchange->method),
						 exchange->method_cut);
	u64 latency;
	bool is_timed = exchange_elapsed(exchange, exchange->end, &latency), is_template;

	totals.events++;
	route.len = 0;
	is_template = route_of(&route, url, &request_settings.routes);
	if (is_printed(is_timed, latency))
		print(channel, exchange, method);
	if (!request_settings.hist)
		return;
	if (is_timed && exchange->outcome == HTTP_COMPLETE)
		route_hists_add(&hists, exchange->role, method,
				(struct slice){ route.data, route.len }, is_template, latency);
	else
		hists.left_out++;
}

int requests_report(const struct period *period)
{
	return route_hists_report(&hists, period);
}

void requests_free(void)
{
	route_hists_free(&hists);
	buf_free(&route);
}
