// SPDX-License-Identifier: MIT
/*
 * The time of each part is measured, and samples only divide it among stacks. So the graph is as
 * wide as the requests' latencies together.
 */
#include "route.h"

#include <ctype.h>

#include "cause/causes.h"
#include "cause/part.h"
#include "cause/timeline.h"
#include "cause/wording.h"
#include "proto/http/route.h"
#include "report/series.h"
#include "report/totals.h"
#include "trace/consumer.h"
#include "traffic/exchanges.h"
#include "util/clock.h"

#define OTHERS_LISTED 10
#define NAME_WIDTH 60  /* of a route in that list */
#define MARK_WIDTH 200 /* of a frame that names a call or a route */

struct route {
	const struct session *session;
	struct slice method; /* empty for any */
	struct buf path, name;
	strings_t templates; /* the path, if it has placeholders of the user's own */
	struct causes causes;
	struct series_set others; /* the routes that were served instead */
	struct buf scratch;
};

static bool matches(const struct route *route, const struct exchange *request, struct value path)
{
	return value_is(&path, route->path.data) &&
	       (!route->method.len ||
		(strlen(request->method) == route->method.len &&
		 !strncasecmp(request->method, route->method.data, route->method.len)));
}

static void take_request(void *context, const struct operation *operation)
{
	const struct exchange *request = (const struct exchange *)operation;
	struct route *route = context;
	bool is_template;
	const struct value key[] = { value_method(request),
				     value_route(request, &route->templates, &route->scratch,
						 &is_template) };

	if (!operation->explanation)
		return;
	if (matches(route, request, key[1])) {
		causes_add(&route->causes, operation->explanation);
		totals.events++;
	} else if (!totals.events) {
		series_add(&route->others, key, ARRAY_SIZE(key), 1);
	}
}

/* A frame such as "[behind GET /report]", from the values of @label that follow the @first. */
static const struct frame *mark_of(struct route *route, struct profile *profile, const char *prefix,
				   const struct label *label, size_t first)
{
	struct value values[LABEL_VALUES_MAX];
	size_t count = label_values(label, values);
	struct buf *text = &route->scratch;

	text->len = 0;
	buf_printf(text, "[%s", prefix);
	for (size_t i = first; i < count; i++) {
		if (values[i].kind != VALUE_TEXT)
			continue;
		buf_puts(text, text->len > 1 ? " " : "");
		buf_add(text, values[i].text, values[i].len);
	}
	line_fit(text, 0, MARK_WIDTH);
	buf_putc(text, ']');
	return frame_get(&profile->marks, FRAME_MARK, buf_str(text));
}

/* A call's stacks are of its write, of its wait, or from near it. They agree up to the caller. */
static void push_frames(struct stack *stack, const struct cause *cause, size_t depth)
{
	const struct kept_stack *kept = cause->stack;
	size_t first = 0;

	while (cause->reason.part == PART_CALL && kept->own && kept->frames[first] != kept->own)
		first++;
	stack->end = kept->depth - first > depth ? STACK_CUT : kept->end;
	for (size_t i = first; i < min((size_t)kept->depth, first + depth); i++)
		stack_push(stack, kept->frames[i]);
}

static void draw_cause(struct route *route, struct profile *profile, const struct cause *cause,
		       size_t depth, u64 weight)
{
	const struct frame *frames[STACK_FRAMES_MAX + 5];
	struct stack stack = { STACK_WHOLE, 0, ARRAY_SIZE(frames), frames };
	const struct reason *reason = &cause->reason;

	stack_push(&stack, frame_get(&profile->marks, FRAME_MARK, part_name(reason->part)));
	if (reason->part == PART_CALL && reason->label)
		stack_push(&stack, mark_of(route, profile, "", reason->label, 0));
	if (cause->stack)
		push_frames(&stack, cause, depth);
	if (cause->stack && stack.end != cause->stack->end)
		stack_push(&stack, mark_of(route, profile, "cut", NULL, 0));
	/* These stacks are not, or may not be, those of the route's own work. */
	if (reason->part == PART_QUEUE && (reason->label || cause->stack))
		stack_push(&stack,
			   mark_of(route, profile, reason->label ? "behind" : "behind other work",
				   reason->label, 1));
	else if (cause->attribution == ATTRIBUTION_SHARED)
		stack_push(&stack, mark_of(route, profile, "shared", NULL, 0));
	profile_add_under(profile, route_name(route), &stack, weight);
}

void route_draw(struct route *route, struct profile *profile, size_t depth)
{
	ranking_t ranking = causes_rank(&route->causes);
	u64 left_over[PART_COUNT] = {}; /* so that rounding loses under a microsecond of a part */
	bool is_exact = true;

	vec_for_each(cause, &ranking) {
		u64 ns = cause->total_ns + left_over[cause->reason.part];

		left_over[cause->reason.part] = ns % NS_PER_US;
		if (ns >= NS_PER_US)
			draw_cause(route, profile, cause, depth, ns / NS_PER_US);
		is_exact &= cause->attribution == ATTRIBUTION_EXACT;
	}
	profile->requests = route->causes.count;
	if (!is_exact)
		log_line("Some time is tied to these requests only by its order on an event loop");
	vec_free(&ranking);
}

static int compare_counts(const struct series *a, const struct series *b)
{
	return compare_numbers(b->hist.count, a->hist.count) ?: series_compare_keys(a, b);
}

struct listing {
	struct buf *out;
	size_t count;
};

static void list_route(void *context, struct buf *out __maybe_unused, const struct series *series)
{
	struct listing *listing = context;
	size_t from;

	if (listing->count++ >= OTHERS_LISTED)
		return;
	buf_puts(listing->out, listing->count > 1 ? ", " : "choose one of ");
	from = listing->out->len;
	for (size_t i = 0; i < series->key_count; i++) {
		const struct value *part = &series->key[i];

		buf_puts(listing->out, i ? " " : "");
		buf_add(listing->out, part->len ? part->text : "-", part->len ?: 1);
	}
	line_fit(listing->out, from, NAME_WIDTH);
}

int route_check_came(void *context)
{
	struct route *route = context;
	struct listing listing = { &route->scratch };

	if (!route->session->is_finishing || totals.events)
		return 0;
	listing.out->len = 0;
	series_visit(&route->others, compare_counts, list_route, &listing);
	if (listing.count > OTHERS_LISTED)
		buf_printf(listing.out, " and %zu more", listing.count - OTHERS_LISTED);
	return fail(ENOENT, "no request for %s was answered; %s", route_name(route),
		    listing.count ? buf_str(listing.out) :
				    "nor was any other, so see what httpsnoop finds");
}

const char *route_name(const struct route *route)
{
	return route->name.data;
}

/* ":id" is what route_of() makes of an id, so it stands for ids only. */
static bool has_placeholder(struct slice path)
{
	while (path.len) {
		struct slice segment = path_next_segment(&path, NULL);

		if (segment.len && strchr(":{*", *segment.data) && !slice_is(segment, ":id"))
			return true;
	}
	return false;
}

static int parse(struct route *route, const char *text)
{
	size_t word = strcspn(text, " /:");
	const char *url = text[word] == ' ' ? text + word + strspn(text + word, " ") : text;

	route->method = (struct slice){ text, url == text ? 0 : word };
	route_of(&route->path, (struct slice){ url, strlen(url) }, &route->templates);
	if (*buf_str(&route->path) != '/')
		return fail_usage("--route '%s' has no path; write it as in 'GET /orders/:id'",
				  text);
	for (size_t i = 0; i < route->method.len; i++)
		buf_putc(&route->name, (char)toupper((u8)text[i]));
	buf_printf(&route->name, "%s%s", route->method.len ? " " : "", route->path.data);
	buf_str(&route->name);
	if (route->name.failed || route->path.failed)
		return fail_memory();
	return has_placeholder(slice_of(&route->path)) ?
		       vec_push(&route->templates, route->path.data) :
		       0;
}

static void free_route(void *context)
{
	struct route *route = context;

	causes_free(&route->causes);
	series_set_free(&route->others);
	vec_free(&route->templates);
	buf_free(&route->path);
	buf_free(&route->name);
	buf_free(&route->scratch);
}

/* sockets, TLS -> HTTP and database parsers -> timeline -> route */
int route_new(struct session *session, const char *text, struct route **result)
{
	static const struct consumer_type type = { .free = free_route };
	struct route *route = *result = consumer_new(session, &type, sizeof(*route));
	int err = route ? parse(route, text) : fail_memory();
	struct timeline *timeline;
	struct why *why;

	if (err)
		return err;
	route->session = session;
	route->causes.keeps_stacks = true;
	why = why_new(session, (struct stack_sink){});
	timeline = timeline_new(session, (struct sink){ take_request, route }, false, why);
	exchanges_follow(session, why_jobs(why), &route->templates,
			 (struct sink){ timeline_take, timeline });
	return 0;
}
