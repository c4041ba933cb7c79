// SPDX-License-Identifier: MIT
/* Decides what becomes of each operation: a row, a slice of --timeline, a count, or nothing. */
#include "requests.h"

#include "print.h"
#include "report/format.h"
#include "report/output.h"
#include "report/totals.h"
#include "top.h"

struct requests {
	const struct settings *settings;
	struct printer printer;
	struct top top;
	struct route_hists hists;
	struct buf route;
	u64 without_arrival; /* served requests whose latency lacks the time in the queue */
};

static bool is_counted(const struct settings *settings)
{
	return settings->hist || settings->top || output.metrics;
}

static bool is_printed(const struct settings *settings, const struct operation *operation)
{
	struct value latency = operation_elapsed(operation, operation->end);

	if (output.slower == SLOWER_UNSET)
		return !is_counted(settings);
	return !output.slower ||
	       (latency.kind == VALUE_DURATION && latency.number >= output.slower);
}

/* Valid until the next call. One that was derived from a cut path is marked as cut too. */
static struct value find_route(struct requests *requests, const struct exchange *exchange,
			       bool *is_template)
{
	struct slice url = slice_of(&exchange->url);
	struct buf *route = &requests->route;

	route->len = 0;
	*is_template = route_of(route, url, &requests->settings->routes);
	if (*is_template || !exchange->route.len)
		return value_unless_empty(route->data, route->len,
					  exchange->url_cut && !url_has_query(url));
	*is_template = true;
	return value_bytes(exchange->route.data, exchange->route.len, false);
}

/* Why the request failed, or NULL. That we lost track of it is no failure. */
static const char *failure_of(const struct exchange *exchange)
{
	if (exchange->operation.outcome == OUTCOME_ABORTED)
		return "aborted";
	if (exchange->status >= 500)
		return "5xx";
	return exchange->has_grpc_status && exchange->grpc_status ? "grpc" : NULL;
}

static void on_end(struct requests *requests, const struct exchange *exchange)
{
	const struct operation *operation = &exchange->operation;
	struct route_sample sample = {
		.role = exchange->role,
		.method = value_method(exchange),
		.failure = failure_of(exchange),
		.queue = operation_queued(operation),
		.latency = operation->outcome == OUTCOME_COMPLETE ?
				   operation_elapsed(operation, operation->end) :
				   value_unknown(),
		.gc = operation->paused,
	};

	requests->without_arrival +=
		exchange->role == HTTP_SERVER && operation->start && !operation->dequeued;
	sample.route = find_route(requests, exchange, &sample.is_template);
	if (is_printed(requests->settings, operation))
		print_request(&requests->printer, exchange, sample.route);
	if (output.timeline)
		print_slice(&requests->printer, exchange, sample.route);
	if (is_counted(requests->settings))
		route_hists_add(&requests->hists, &sample);
}

static void on_exchange(struct requests *requests, const struct exchange *exchange)
{
	const struct filter *filter = &requests->settings->filter;
	bool is_open = exchange->operation.outcome == OUTCOME_OPEN;

	totals.events += !is_open;
	if (!filter_takes_request(filter, exchange))
		return;
	if (is_open)
		print_start(&requests->printer, exchange,
			    find_route(requests, exchange, &(bool){ false }));
	else if (filter_takes_status(filter, exchange->status))
		on_end(requests, exchange);
}

static void take(void *context, const struct operation *operation)
{
	struct requests *requests = context;

	if (operation->type == &exchange_type)
		on_exchange(requests, (const struct exchange *)operation);
	else if (operation->type == &connection_type)
		print_connection(&requests->printer, (const struct connection *)operation);
	else if (is_printed(requests->settings, operation))
		print_pause(&requests->printer, (const struct pause *)operation);
}

static int finish(void *context)
{
	u64 count = ((struct requests *)context)->without_arrival;

	if (count)
		log_warn(
			"the arrival of %llu request%s was not seen, so any wait before the server read %s is missing from the latency",
			count, plural(count), count == 1 ? "it" : "them");
	return 0;
}

static int report(void *context, const struct period *period)
{
	struct requests *requests = context;

	if (requests->settings->top)
		return top_report(&requests->top, &requests->hists, period);
	return route_hists_report(&requests->hists, period);
}

static void free_requests(void *context)
{
	struct requests *requests = context;

	route_hists_free(&requests->hists);
	buf_free(&requests->route);
	printer_free(&requests->printer);
}

int requests_add(struct session *session, const struct settings *settings, struct sink *sink)
{
	static const struct consumer_type type = { .finish = finish,
						   .report = report,
						   .free = free_requests };
	struct requests *requests = consumer_new(session, &type, sizeof(*requests));

	if (!requests)
		return fail_memory();
	requests->settings = settings;
	*sink = (struct sink){ take, requests };
	vec_for_each(template, &settings->routes) {
		if (**template != '/')
			return fail_usage("--route '%s' is no path; write it as in /users/:name",
					  *template);
	}
	return filter_check(&settings->filter) ?:
		       settings->top	       ? top_init(&requests->top, settings) :
						 printer_init(&requests->printer, settings);
}
