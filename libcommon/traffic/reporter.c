// SPDX-License-Identifier: MIT
/* Operations that have ended come as events. Open ones do not, so they are swept periodically. */
#include "traffic/reporter.h"

#include "cause/annotation.h"
#include "report/totals.h"
#include "runtime/stacks.h"
#include "traffic/top.h"

#define SWEEP_PERIOD (100 * NS_PER_MS)

struct reporter {
	const struct traffic_settings *settings;
	const struct presenter *presenter;
	void *context;
	struct top top;
	struct breakdown breakdown;
	struct listeners listeners;
	struct stacks *stacks; /* with --stack */
	struct why *why;
	struct open_source source;
	const struct backlog *backlog;
	u64 started_at, swept_at;
	u64 surveyed_at;     /* the time of the last survey of the backlog that a sweep has used */
	u64 without_arrival; /* served operations whose latency lacks the time in the queue */
	u64 unjudged_open, unjudged_ended; /* see VERDICT_UNKNOWN */
};

bool reporter_prints(const struct reporter *reporter, const struct operation *operation)
{
	/* The time of an abort may be unknown, and is then taken to be now. */
	u64 end = operation->outcome == OUTCOME_ABORTED ? operation_event(operation).time :
							  operation->end;
	struct value latency = operation_elapsed(operation, end);

	if (output.slower == SLOWER_UNSET)
		return !traffic_is_counted(reporter->settings);
	return !output.slower ||
	       (latency.kind == VALUE_DURATION && latency.number >= output.slower);
}

static struct traffic_row row_of(struct reporter *reporter, const struct operation *operation)
{
	struct reading reading = reporter->presenter->describe(reporter->context, operation);

	if (operation->outcome == OUTCOME_ABORTED)
		reading.failure = "aborted";
	reading.latency = operation->outcome == OUTCOME_COMPLETE ?
				  operation_elapsed(operation, operation->end) :
				  value_unknown();
	reading.queue = operation_queued(operation);
	reading.gc = operation->paused;
	reading.explanation = operation->explanation;
	return (struct traffic_row){ operation, reading };
}

/* Only a client's operation has a stack. */
static void add_stack(struct reporter *reporter, struct traffic_row *row)
{
	if (row->reading.role == ROLE_CLIENT)
		row->stack = stacks_find_at(reporter->stacks, row->operation->origin.pid,
					    row->operation->stack_time);
}

static bool passes_filter(struct reporter *reporter, const struct operation *operation,
			  u64 *unjudged)
{
	const struct presenter *presenter = reporter->presenter;
	enum verdict verdict =
		presenter->filter ? presenter->filter(reporter->context, operation) : VERDICT_KEEP;

	*unjudged += verdict == VERDICT_UNKNOWN;
	return verdict == VERDICT_KEEP;
}

void reporter_take(void *context, const struct operation *operation)
{
	struct reporter *reporter = context;
	const struct presenter *presenter = reporter->presenter;
	struct traffic_row row;

	if (operation->type == &waiting_type)
		operation = presenter->convert(reporter->context,
					       (const struct waiting_request *)operation);
	totals.events++;
	if (!passes_filter(reporter, operation, &reporter->unjudged_ended))
		return;
	row = row_of(reporter, operation);
	reporter->without_arrival += row.reading.role == ROLE_SERVER && operation->start &&
				     !operation->dequeued && row.reading.group.len &&
				     row.reading.name.kind != VALUE_UNKNOWN;
	if (reporter_prints(reporter, operation)) {
		add_stack(reporter, &row);
		if (reporter->why)
			row.stack = annotate_ended(operation, row.stack);
		presenter->print(reporter->context, &row);
	}
	if (output.timeline) {
		presenter->add_slice(reporter->context, &row);
		annotate_slice(operation);
	}
	if (traffic_is_counted(reporter->settings))
		breakdown_add(&reporter->breakdown, &row.reading);
}

/* One look at all open operations, and what to do with those that pass the filter. */
struct sweep {
	struct reporter *reporter;
	u64 now;
	bool prints_overdue, prints_all, sets_gauge, fills_table, finds_stuck;
	const struct waiting_request *waiting; /* that is being visited, if no parser has seen it */
};

static bool is_stuck(const struct sweep *sweep, const struct operation *operation)
{
	return sweep->now >= operation->start + OVERDUE;
}

static bool is_overdue(const struct sweep *sweep, const struct operation *operation)
{
	/* One of unknown age has been open since the run began, at least. */
	u64 start = operation->start ?: sweep->reporter->started_at;
	u64 limit = output.slower == SLOWER_UNSET ? OVERDUE : max(output.slower, OVERDUE);

	/* One that lay unread so long was shown then, and is news only if it is stuck again. */
	if (operation->dequeued > start + limit + SURVEY_PERIOD)
		start = operation->dequeued;
	return sweep->now > start && sweep->now - start >= limit;
}

static struct whereabouts locate(const struct sweep *sweep, const struct operation *operation)
{
	struct why *why = sweep->reporter->why;

	if (!sweep->waiting)
		return why_locate(why, operation, SEEN_OPENING);
	return why_locate(why, operation, sweep->waiting->inode ? READ_BEFORE_RUN : LIES_UNREAD);
}

static void print_open(const struct sweep *sweep, struct traffic_row *row)
{
	struct reporter *reporter = sweep->reporter;
	struct whereabouts where;

	add_stack(reporter, row);
	if (reporter->why) {
		where = locate(sweep, row->operation);
		row->stack = annotate_open(&where, row->stack);
	}
	reporter->presenter->print_open(reporter->context, row);
	output_has_room(); /* which flushes, since thousands may be printed at the end */
}

static void on_open(void *context, const struct operation *operation, bool *was_shown)
{
	const struct sweep *sweep = context;
	struct reporter *reporter = sweep->reporter;
	bool prints = sweep->prints_all || (sweep->prints_overdue && !*was_shown &&
					    is_overdue(sweep, operation) && output_has_room());
	struct traffic_row row;

	totals.open++;
	totals.had_open = true;
	*was_shown |= prints;
	stacks_touch(reporter->stacks, operation->origin.pid, operation->stack_time);
	if (!passes_filter(reporter, operation, &reporter->unjudged_open) ||
	    !(prints || sweep->sets_gauge || sweep->fills_table || sweep->finds_stuck))
		return;
	if (totals.lost)
		log_warn_once("records were lost, so a %s that is shown as open may have ended",
			      reporter->presenter->type->noun);
	row = row_of(reporter, operation);
	row.now = sweep->now;
	if (prints)
		print_open(sweep, &row);
	if (sweep->finds_stuck && is_stuck(sweep, operation))
		breakdown_add_stuck(
			&reporter->breakdown, &row.reading,
			&(struct stuck){ locate(sweep, operation), 1,
					 operation_elapsed(operation, sweep->now).number });
	if (sweep->sets_gauge)
		breakdown_gauge_open(&reporter->breakdown, &row.reading);
	if (sweep->fills_table)
		breakdown_add_open(&reporter->breakdown, &row.reading,
				   operation_elapsed(operation, sweep->now).number);
}

static void sweep_backlog(struct sweep *sweep, const struct backlog *backlog)
{
	const struct reporter *reporter = sweep->reporter;

	/* What the survey found may have been answered since. */
	sweep->now = min(sweep->now, backlog->surveyed_at);
	map_for_each(struct waiting_request, waiting, &backlog->requests) {
		sweep->waiting = waiting;
		on_open(sweep, reporter->presenter->convert(reporter->context, waiting),
			&waiting->is_reported);
	}
}

static void sweep_open(struct sweep sweep)
{
	struct reporter *reporter = sweep.reporter;

	totals.open = reporter->unjudged_open = 0;
	if (sweep.sets_gauge)
		metrics_zero(reporter->presenter->type->families.open);
	reporter->source.each_open(reporter->source.context, on_open, &sweep);
	if (reporter->backlog)
		sweep_backlog(&sweep, reporter->backlog);
}

/* --top has columns for them, --why has lines in its text, and --metrics alone has its gauge. */
static bool prints_open(const struct traffic_settings *settings)
{
	return !settings->top &&
	       (settings->hist || traffic_prints_rows(settings) || (settings->why && output.json));
}

static int tick(void *context, u64 horizon)
{
	struct reporter *reporter = context;
	u64 surveyed_at = reporter->backlog ? reporter->backlog->surveyed_at :
					      horizon - horizon % SURVEY_PERIOD;
	bool is_fresh = surveyed_at != reporter->surveyed_at;

	reporter->started_at = reporter->started_at ?: horizon;
	breakdown_tick(&reporter->breakdown);
	if (!is_fresh && horizon < reporter->swept_at + SWEEP_PERIOD)
		return 0;
	reporter->swept_at = horizon;
	reporter->surveyed_at = surveyed_at;
	sweep_open((struct sweep){ reporter, horizon,
				   .prints_overdue = prints_open(reporter->settings),
				   .sets_gauge = is_fresh && output.metrics });
	if (!reporter->settings->top)
		listeners_report_drops(&reporter->listeners, horizon, false);
	return 0;
}

static int finish(void *context)
{
	const struct reporter *reporter = context;
	u64 count = reporter->without_arrival;

	if (count)
		log_warn(
			"the arrival of %llu %s was not seen, so any wait before the server read %s is missing from the latency",
			count, traffic_noun(reporter->presenter->type, count),
			count == 1 ? "it" : "them");
	return 0;
}

static int print_report(struct reporter *reporter, const struct period *period)
{
	const struct traffic_settings *settings = reporter->settings;
	struct breakdown *breakdown = &reporter->breakdown;
	int err;

	if (settings->top)
		return top_report(&reporter->top, breakdown, &reporter->listeners, period);
	err = settings->why ? breakdown_report_causes(breakdown, period) : 0;
	if (!settings->why || settings->hist || output.json)
		return err ?: breakdown_report(breakdown, period);
	breakdown_clear(breakdown);
	return err;
}

static int report(void *context, const struct period *period)
{
	struct reporter *reporter = context;
	const struct traffic_settings *settings = reporter->settings;
	int err;

	/* After --max-events, the records that would end most open operations were never read. */
	if (rows_are_complete())
		totals.open = reporter->unjudged_open = 0;
	else if (settings->top || settings->why || period->is_last)
		sweep_open((struct sweep){ reporter, period->end,
					   .prints_all = period->is_last && prints_open(settings),
					   .sets_gauge = period->is_last && output.metrics,
					   .fills_table = settings->top,
					   .finds_stuck = settings->why && !output.json });
	if (period->is_last && !settings->top)
		listeners_report_drops(&reporter->listeners, period->end, true);
	err = print_report(reporter, period);
	if (period->is_last && reporter->presenter->warn_unjudged)
		reporter->presenter->warn_unjudged(reporter->unjudged_open,
						   reporter->unjudged_ended);
	return err;
}

void reporter_watch(struct reporter *reporter, struct open_source source,
		    const struct backlog *backlog)
{
	reporter->source = source;
	reporter->backlog = backlog;
	reporter->listeners.backlog = backlog;
}

static void free_reporter(void *context)
{
	struct reporter *reporter = context;

	breakdown_free(&reporter->breakdown);
	listeners_free(&reporter->listeners);
}

int reporter_new(struct session *session, const struct traffic_settings *settings,
		 const struct presenter *presenter, void *context, struct reporter **result)
{
	static const struct consumer_type type = {
		.tick = tick, .finish = finish, .report = report, .free = free_reporter
	};
	struct reporter *reporter = *result = consumer_new(session, &type, sizeof(*reporter));
	struct stack_sink stacks = {};

	if (!reporter)
		return fail_memory();
	*reporter =
		(struct reporter){ settings, presenter, context, .breakdown = { presenter->type } };
	if (settings->stack)
		reporter->stacks = stacks_new(session, true, &stacks);
	if (settings->why)
		reporter->why = why_new(session, stacks);
	else if (settings->stack)
		stacks_unwind(session, STACK_DEPTH_DEFAULT, stacks);
	return settings->top ? top_init(&reporter->top, presenter->type, settings) : 0;
}

struct why *reporter_why(const struct reporter *reporter)
{
	return reporter->why;
}
