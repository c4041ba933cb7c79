// SPDX-License-Identifier: MIT
/*
 * Decides what becomes of each operation: a row, a slice of --timeline, a count, or nothing. Open
 * requests cause no events, so they are looked at periodically.
 */
#include "requests.h"

#include "print.h"
#include "queues.h"
#include "report/format.h"
#include "report/metrics.h"
#include "report/output.h"
#include "report/totals.h"
#include "top.h"
#include "util/clock.h"

#define SWEEP_PERIOD (100 * NS_PER_MS)

struct requests {
	const struct settings *settings;
	struct printer printer;
	struct top top;
	struct route_hists hists;
	struct queues queues;
	struct merge *merge;
	const struct backlog *backlog;
	struct buf route;
	u64 started_at, swept_at;
	u64 surveyed_at;     /* the time of the last survey of the backlog that a sweep has used */
	u64 without_arrival; /* served requests whose latency lacks the time in the queue */
	u64 unjudged_open, unjudged_ended; /* see filter_cannot_judge() */
};

static bool is_counted(const struct settings *settings)
{
	return settings->hist || settings->top || output.metrics;
}

static bool is_printed(const struct settings *settings, const struct operation *operation)
{
	/* The time of an abort may be unknown, and is then taken to be now. */
	u64 end = operation->outcome == OUTCOME_ABORTED ? operation_event(operation).time :
							  operation->end;
	struct value latency = operation_elapsed(operation, end);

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

/* Its route lasts as long as find_route()'s. */
static struct route_sample sample_of(struct requests *requests, const struct exchange *exchange)
{
	const struct operation *operation = &exchange->operation;
	struct route_sample sample = {
		.role = exchange->role,
		.method = value_method(exchange),
		.failure = failure_of(exchange),
		.latency = operation->outcome == OUTCOME_COMPLETE ?
				   operation_elapsed(operation, operation->end) :
				   value_unknown(),
		.queue = operation_queued(operation),
		.gc = operation->paused,
	};

	sample.route = find_route(requests, exchange, &sample.is_template);
	return sample;
}

static void on_end(struct requests *requests, const struct exchange *exchange)
{
	const struct operation *operation = &exchange->operation;
	struct route_sample sample = sample_of(requests, exchange);

	requests->without_arrival += exchange->role == ROLE_SERVER && operation->start &&
				     !operation->dequeued && exchange->method[0];
	if (is_printed(requests->settings, operation))
		print_request(&requests->printer, exchange, sample.route);
	if (output.timeline)
		print_slice(&requests->printer, exchange, sample.route);
	if (is_counted(requests->settings))
		route_hists_add(&requests->hists, &sample);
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

static void on_exchange(struct requests *requests, const struct exchange *exchange)
{
	const struct filter *filter = &requests->settings->filter;
	bool is_start = exchange->operation.outcome == OUTCOME_OPEN;

	totals.events += !is_start;
	requests->unjudged_ended += !is_start && filter_cannot_judge(filter, exchange);
	explain_unknown_fields(exchange);
	if (!filter_takes_request(filter, exchange))
		return;
	if (is_start)
		print_start(&requests->printer, exchange, sample_of(requests, exchange).route);
	else if (filter_takes_status(filter, exchange->status))
		on_end(requests, exchange);
}

/* One look at all open requests, and what to do with those that pass the filters. */
struct sweep {
	struct requests *requests;
	u64 now;
	bool prints_overdue, prints_all, sets_gauge, fills_table;
};

static bool is_overdue(const struct sweep *sweep, const struct exchange *exchange)
{
	const struct operation *operation = &exchange->operation;
	/* One of unknown age has been open since the run began, at least. */
	u64 start = operation->start ?: sweep->requests->started_at;
	u64 limit = output.slower == SLOWER_UNSET ? OVERDUE : max(output.slower, OVERDUE);

	/* One that lay unread so long was shown then, and is news only if it is stuck again. */
	if (operation->dequeued > start + limit + SURVEY_PERIOD)
		start = operation->dequeued;
	return sweep->now > start && sweep->now - start >= limit;
}

static void on_open(void *context, const struct exchange *exchange, bool *was_shown)
{
	const struct sweep *sweep = context;
	struct requests *requests = sweep->requests;
	const struct filter *filter = &requests->settings->filter;
	bool prints = sweep->prints_all || (sweep->prints_overdue && !*was_shown &&
					    is_overdue(sweep, exchange) && output_has_room());
	struct route_sample sample;

	totals.open++;
	totals.had_open = true;
	requests->unjudged_open += filter_cannot_judge(filter, exchange);
	explain_unknown_fields(exchange);
	if (!prints && !sweep->sets_gauge && !sweep->fills_table)
		return;
	*was_shown |= prints;
	if (!filter_takes_request(filter, exchange) ||
	    !filter_takes_status(filter, exchange->status))
		return;
	if (totals.lost)
		log_warn_once(
			"records were lost, so a request that is shown as open may have ended");
	sample = sample_of(requests, exchange);
	if (prints)
		print_open(&requests->printer, exchange, sample.route, sweep->now);
	if (sweep->sets_gauge)
		route_hists_gauge_open(&requests->hists, &sample);
	if (sweep->fills_table)
		route_hists_add_open(&requests->hists, &sample,
				     operation_elapsed(&exchange->operation, sweep->now).number);
}

static struct exchange exchange_of_waiting(const struct waiting_request *waiting)
{
	return (struct exchange){ waiting->operation, &waiting->channel, .role = ROLE_SERVER };
}

static void sweep_backlog(struct sweep *sweep, const struct backlog *backlog)
{
	/* What the survey found may have been answered since. */
	sweep->now = min(sweep->now, backlog->surveyed_at);
	map_for_each(struct waiting_request, waiting, &backlog->requests) {
		const struct exchange exchange = exchange_of_waiting(waiting);

		on_open(sweep, &exchange, &waiting->is_reported);
	}
}

static void sweep_open(struct sweep sweep)
{
	struct requests *requests = sweep.requests;

	totals.open = requests->unjudged_open = 0;
	if (sweep.sets_gauge)
		metrics_zero(FAMILY_REQUESTS_OPEN);
	merge_each_open(requests->merge, on_open, &sweep);
	if (requests->backlog)
		sweep_backlog(&sweep, requests->backlog);
}

/* --top has columns for them, and --metrics alone has its gauge. */
static bool prints_open(const struct settings *settings)
{
	return !settings->top && (settings->hist || settings_print_rows(settings));
}

static int tick(void *context, u64 horizon)
{
	struct requests *requests = context;
	u64 surveyed_at = requests->backlog ? requests->backlog->surveyed_at :
					      horizon - horizon % SURVEY_PERIOD;
	bool is_fresh = surveyed_at != requests->surveyed_at;

	requests->started_at = requests->started_at ?: horizon;
	route_hists_tick(&requests->hists);
	if (!is_fresh && horizon < requests->swept_at + SWEEP_PERIOD)
		return 0;
	requests->swept_at = horizon;
	requests->surveyed_at = surveyed_at;
	sweep_open((struct sweep){ requests, horizon,
				   .prints_overdue = prints_open(requests->settings),
				   .sets_gauge = is_fresh && output.metrics });
	if (!requests->settings->top)
		queues_report_drops(&requests->queues, horizon, false);
	return 0;
}

static void on_abandoned(struct requests *requests, const struct waiting_request *waiting)
{
	const struct exchange exchange = exchange_of_waiting(waiting);

	on_exchange(requests, &exchange);
}

static void take(void *context, const struct operation *operation)
{
	struct requests *requests = context;

	if (operation->type == &exchange_type)
		on_exchange(requests, (const struct exchange *)operation);
	else if (operation->type == &waiting_type)
		on_abandoned(requests, (const struct waiting_request *)operation);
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
	const struct settings *settings = requests->settings;
	int err;

	/* After --max-events, the records that would end most open requests were never read. */
	if (rows_are_complete())
		totals.open = requests->unjudged_open = 0;
	else if (settings->top || period->is_last)
		sweep_open((struct sweep){ requests, period->end,
					   .prints_all = prints_open(settings),
					   .sets_gauge = period->is_last && output.metrics,
					   .fills_table = settings->top });
	if (period->is_last && !settings->top)
		queues_report_drops(&requests->queues, period->end, true);
	err = settings->top ?
		      top_report(&requests->top, &requests->hists, &requests->queues, period) :
		      route_hists_report(&requests->hists, period);
	if (period->is_last)
		filter_warn_unjudged(requests->unjudged_open, requests->unjudged_ended);
	return err;
}

void requests_watch(struct sink sink, struct merge *merge, const struct backlog *backlog)
{
	struct requests *requests = sink.context;

	requests->merge = merge;
	requests->backlog = backlog;
	requests->queues.backlog = backlog;
}

static void free_requests(void *context)
{
	struct requests *requests = context;

	route_hists_free(&requests->hists);
	queues_free(&requests->queues);
	buf_free(&requests->route);
	printer_free(&requests->printer);
}

int requests_add(struct session *session, const struct settings *settings, struct sink *sink)
{
	static const struct consumer_type type = {
		.tick = tick, .finish = finish, .report = report, .free = free_requests
	};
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
