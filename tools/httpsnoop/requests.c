// SPDX-License-Identifier: MIT
/* Filters requests, finds their routes, and prints the events that are not requests. */
#include "requests.h"

#include "print.h"

struct requests {
	const struct settings *settings;
	struct reporter *reporter;
	struct printer printer;
	struct buf route;
	struct exchange waiting; /* what convert() returns */
};

const struct traffic_type request_traffic = {
	.noun = "request",
	.nouns = "requests",
	.group = { "method", "METHOD", -6 },
	.name = { "route", "ROUTE", -20 },
	.usual_role = ROLE_SERVER,
	.families = { FAMILY_REQUESTS, FAMILY_REQUESTS_OPEN, FAMILY_REQUESTS_FAILED,
		      FAMILY_REQUEST_PARTS },
};

static const char *failure_of(const struct exchange *exchange)
{
	if (exchange->status >= 500)
		return "5xx";
	return exchange->has_grpc_status && exchange->grpc_status ? "grpc" : NULL;
}

static struct reading describe(void *context, const struct operation *operation)
{
	struct requests *requests = context;
	const struct exchange *exchange = (const struct exchange *)operation;
	struct reading reading = { exchange->role, value_method(exchange),
				   .failure = failure_of(exchange) };

	reading.name = value_route(exchange, &requests->settings->routes, &requests->route,
				   &reading.is_final);
	return reading;
}

static const struct operation *convert(void *context, const struct waiting_request *waiting)
{
	struct requests *requests = context;

	requests->waiting =
		(struct exchange){ waiting->operation, &waiting->channel, .role = ROLE_SERVER };
	return &requests->waiting.operation;
}

static void on_print(void *context, const struct traffic_row *row)
{
	print_request(&((struct requests *)context)->printer, row);
}

static void on_print_open(void *context, const struct traffic_row *row)
{
	print_open(&((struct requests *)context)->printer, row);
}

static void on_slice(void *context, const struct traffic_row *row)
{
	print_slice(&((struct requests *)context)->printer, row);
}

/* Before the filters, since an unknown URL matches no --path. */
static void explain_unknown_fields(const struct exchange *exchange)
{
	bool lacks_status = exchange->operation.outcome == OUTCOME_COMPLETE &&
			    exchange->operation.end && !exchange->status;

	if (exchange->joined_late && (!exchange->url.len || lacks_status))
		log_warn_once(
			"some URLs or statuses are unknown, because HTTP/2 spells out a repeated header only once for each connection, and that was missed; restart the client or have it reconnect while tracing");
}

static enum verdict judge(void *context, const struct operation *operation)
{
	const struct filter *filter = &((struct requests *)context)->settings->filter;
	const struct exchange *exchange = (const struct exchange *)operation;

	explain_unknown_fields(exchange);
	if (filter_takes_request(filter, exchange) && filter_takes_status(filter, exchange->status))
		return VERDICT_KEEP;
	return filter_cannot_judge(filter, exchange) ? VERDICT_UNKNOWN : VERDICT_LEAVE_OUT;
}

static void on_start(struct requests *requests, const struct exchange *exchange)
{
	explain_unknown_fields(exchange);
	if (filter_takes_request(&requests->settings->filter, exchange))
		print_start(&requests->printer, exchange,
			    describe(requests, &exchange->operation).name);
}

static void take(void *context, const struct operation *operation)
{
	struct requests *requests = context;

	if (operation->type == &exchange_type && operation->outcome == OUTCOME_OPEN)
		on_start(requests, (const struct exchange *)operation);
	else if (operation->type == &exchange_type || operation->type == &waiting_type)
		reporter_take(requests->reporter, operation);
	else if (operation->type == &connection_type)
		print_connection(&requests->printer, (const struct connection *)operation);
	else if (reporter_prints(requests->reporter, operation))
		print_pause(&requests->printer, (const struct pause *)operation);
}

static void free_requests(void *context)
{
	struct requests *requests = context;

	buf_free(&requests->route);
	printer_free(&requests->printer);
}

static int check_routes(const strings_t *templates)
{
	vec_for_each(template, templates) {
		if (**template != '/')
			return fail_usage("--route '%s' is no path; write it as in /users/:name",
					  *template);
	}
	return 0;
}

int requests_add(struct session *session, const struct settings *settings, struct sink *sink,
		 struct reporter **reporter)
{
	static const struct presenter presenter = {
		.type = &request_traffic,
		.describe = describe,
		.convert = convert,
		.print = on_print,
		.print_open = on_print_open,
		.add_slice = on_slice,
		.filter = judge,
		.warn_unjudged = filter_warn_unjudged,
	};
	static const struct consumer_type type = { .free = free_requests };
	struct requests *requests = consumer_new(session, &type, sizeof(*requests));
	int err;

	if (!requests)
		return fail_memory();
	requests->settings = settings;
	*sink = (struct sink){ take, requests };
	err = check_routes(&settings->routes) ?: filter_check(&settings->filter);
	err = err ?: reporter_new(session, &settings->traffic, &presenter, requests, reporter);
	if (err)
		return err;
	requests->reporter = *reporter;
	return settings->traffic.top ? 0 : printer_init(&requests->printer, settings);
}
