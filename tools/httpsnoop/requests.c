// SPDX-License-Identifier: MIT
#include "requests.h"

#include <stdio.h>

#include "print.h"
#include "report/output.h"
#include "report/totals.h"
#include "top.h"
#include "util/clock.h"

struct request_settings request_settings;

static struct route_hists hists;
static struct buf route;

bool requests_wants(enum http_role role)
{
	return request_settings.server == request_settings.client ||
	       request_settings.server == (role == HTTP_SERVER);
}

void channel_set_peer(struct channel *channel, struct slice host, unsigned int port)
{
	bool is_v6 = memchr(host.data, ':', host.len);

	if (host.len && host.len + sizeof("[]:65535") <= PEER_SIZE)
		snprintf(channel->peer, sizeof(channel->peer), "%s%.*s%s:%u", is_v6 ? "[" : "",
			 (int)host.len, host.data, is_v6 ? "]" : "", port);
}

static bool is_printed(bool is_timed, u64 latency)
{
	if (output.slower == SLOWER_UNSET)
		return !request_settings.hist && !request_settings.top && !output.metrics;
	return !output.slower || (is_timed && latency >= output.slower);
}

/* Valid until the next call. One that was told from a cut path is marked as cut too. */
static struct value find_route(const struct exchange *exchange, bool *is_template)
{
	struct slice url = slice_of(&exchange->url);

	route.len = 0;
	*is_template = route_of(&route, url, &request_settings.routes);
	if (*is_template || !exchange->route.len)
		return value_unless_empty(route.data, route.len,
					  exchange->url_cut && !url_has_query(url));
	*is_template = true;
	return value_bytes(exchange->route.data, exchange->route.len, false);
}

static bool is_error(const struct exchange *exchange)
{
	return exchange->status >= 500 || exchange->outcome == HTTP_ABORTED ||
	       (exchange->has_grpc_status && exchange->grpc_status);
}

static void on_end(const struct channel *channel, const struct exchange *exchange)
{
	u64 latency;
	bool is_timed = exchange_elapsed(exchange, exchange->end, &latency);
	struct route_sample sample = {
		.role = exchange->role,
		.method = value_method(exchange),
		.is_error = is_error(exchange),
		.latency = is_timed && exchange->outcome == HTTP_COMPLETE ?
				   value_duration(latency) :
				   value_unknown(),
		.gc = request_settings.gc ? timeline_paused(exchange) : (struct value){},
	};

	sample.route = find_route(exchange, &sample.is_template);
	if (is_printed(is_timed, latency))
		print_request(channel, exchange, sample.route, sample.gc);
	if (output.timeline && is_timed)
		print_slice(channel, exchange, sample.route, latency);
	if (request_settings.hist || request_settings.top || output.metrics)
		route_hists_add(&hists, &sample);
}

static void on_moment(const struct moment *moment)
{
	switch (moment->kind) {
	case MOMENT_START:
		print_start(moment, find_route(moment->exchange, &(bool){ false }));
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

int requests_configure(void)
{
	const struct request_settings *settings = &request_settings;
	int err = filter_check(&settings->filter);

	vec_for_each(template, &settings->routes) {
		if (**template != '/')
			return fail_usage("--route '%s' is no path; write it as in /users/:name",
					  *template);
	}
	if (err)
		return err;
	timeline_on_moment = on_moment;
	return settings->top ? top_configure(settings->columns, settings->gc) : print_configure();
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
	print_free();
}
