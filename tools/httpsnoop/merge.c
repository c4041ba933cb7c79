// SPDX-License-Identifier: MIT
/*
 * A start probe fires before the response is sent, so coverage is known in time. But the SDK's end
 * probe may fire after it, and a program that has that site may never use it. So in such a program
 * a request from the bytes waits briefly for the probe's version, which knows the route. In case
 * the probe is later still, the requests that were reported after their wait are remembered.
 */
#include "merge.h"

#include "cause/delay.h"
#include "proto/http/route.h"
#include "proto/http1/http1.h"
#include "proto/http2/http2.h"
#include "report/totals.h"
#include "trace/process.h"
#include "util/clock.h"

#define WAIT (250 * NS_PER_MS)
#define HELD_MAX 4096
#define REPORTED_MAX 4096

struct merge {
	struct listener listener;
	struct session *session;
	const struct settings *settings;
	struct sink next;
	const struct producer *probes;
	struct delay held;
	struct map reported; /* by make_key() */
	struct buf key;
};

/* Requests of one process, role, method and path that were reported after their wait. */
struct reported {
	u64 count;
	u64 last_end;
};

/* Of one process in one role. */
struct coverage {
	u64 last_hit;
	u64 early_starts; /* open requests whose start was reported from their bytes */
};

static struct process *process_of(const struct merge *merge, const struct exchange *exchange)
{
	return process_find(merge->session, (pid_t)exchange->operation.origin.pid);
}

static bool has_site(const struct merge *merge, const struct exchange *exchange, u32 tag)
{
	return process_has_site(process_of(merge, exchange), merge->probes, tag);
}

static bool may_hit(const struct merge *merge, const struct exchange *exchange)
{
	return has_site(merge, exchange, exchange->role) ||
	       has_site(merge, exchange, TAG_EITHER_ROLE);
}

/* NULL if the process is unknown. */
static struct coverage *coverage_of(const struct merge *merge, const struct exchange *exchange)
{
	static const struct attachment_type type = { sizeof(struct coverage[2]) };
	struct process *process = process_of(merge, exchange);
	struct coverage *by_role =
		process ? attachment_get(&process->attachments, &type, process) : NULL;

	return by_role ? &by_role[exchange->role] : NULL;
}

static bool is_covered(const struct merge *merge, const struct exchange *exchange)
{
	const struct coverage *coverage = coverage_of(merge, exchange);

	/* A process may have gone on to run a program without probes. */
	return coverage && coverage->last_hit &&
	       (exchange->operation.start <= coverage->last_hit || may_hit(merge, exchange));
}

/* Whether a start was reported from the bytes that this request can be matched with. */
static bool take_early_start(struct coverage *coverage)
{
	if (!coverage || !coverage->early_starts)
		return false;
	coverage->early_starts--;
	return true;
}

static void make_key(struct buf *key, const struct exchange *exchange)
{
	struct slice path = url_path(slice_of(&exchange->url));

	key->len = 0;
	buf_add(key, &exchange->operation.origin.pid, sizeof(u32));
	buf_add(key, &exchange->role, sizeof(exchange->role));
	buf_add(key, exchange->method, sizeof(exchange->method));
	buf_add(key, path.data, path.len);
}

static void release(void *context, struct operation *operation)
{
	const struct exchange *exchange = (const struct exchange *)operation;
	struct merge *merge = context;
	struct reported *reported;

	if (is_covered(merge, exchange))
		return;
	sink_send(&merge->next, operation);
	make_key(&merge->key, exchange);
	reported = map_ensure(&merge->reported, merge->key.data, merge->key.len, sizeof(*reported));
	if (!reported)
		return;
	*reported = (struct reported){ reported->count + 1, operation->end };
	map_touch(&merge->reported, reported);
	if (merge->reported.len > REPORTED_MAX)
		map_remove(&merge->reported, map_oldest(&merge->reported));
}

static bool take_reported(struct merge *merge, const struct exchange *exchange)
{
	struct reported *reported;

	make_key(&merge->key, exchange);
	reported = map_find(&merge->reported, merge->key.data, merge->key.len);
	if (!reported || exchange->operation.start > reported->last_end)
		return false;
	if (!--reported->count)
		map_remove(&merge->reported, reported);
	return true;
}

static void on_begun(struct listener *listener, void *owner, const struct exchange *exchange)
{
	struct merge *merge = (struct merge *)listener;
	struct exchange start = *exchange;
	struct coverage *coverage;

	if (!settings_want(merge->settings, exchange->role) || is_covered(merge, exchange))
		return;
	coverage = may_hit(merge, exchange) ? coverage_of(merge, exchange) : NULL;
	if (coverage)
		coverage->early_starts++;
	start.operation.outcome = OUTCOME_OPEN;
	start.channel = ((struct stream *)owner)->channel;
	sink_send(&merge->next, &start.operation);
}

static void on_ended(struct listener *listener, void *owner, const struct exchange *exchange)
{
	struct merge *merge = (struct merge *)listener;
	struct exchange end = *exchange;
	struct stream *stream = owner;

	stream->is_recognised = true;
	/* A connection keeps its role and its process, so what is unwanted once stays so. */
	stream->is_spent |=
		is_covered(merge, exchange) || !settings_want(merge->settings, exchange->role);
	if (stream->is_spent)
		return;
	take_early_start(coverage_of(merge, exchange));
	end.channel = stream->channel;
	if (has_site(merge, exchange, TAG_EITHER_ROLE))
		delay_add(&merge->held, &end.operation);
	else
		sink_send(&merge->next, &end.operation);
}

static void on_probed(void *context, const struct operation *operation)
{
	const struct exchange *exchange = (const struct exchange *)operation;
	struct merge *merge = context;
	struct coverage *coverage = coverage_of(merge, exchange);

	if (coverage)
		coverage->last_hit = operation_event(operation).time;
	if (operation->outcome == OUTCOME_OPEN ?
		    merge->settings->starts && !take_early_start(coverage) :
		    !take_reported(merge, exchange))
		sink_send(&merge->next, operation);
}

static void forget(void *context, struct process *process)
{
	delay_release_process(&((struct merge *)context)->held, process->pid);
}

static int tick(void *context, u64 horizon)
{
	struct merge *merge = context;

	if (merge->listener.breaks)
		log_warn_once(
			"lost track of a connection, through bytes that were missed or malformed, and will resume at its next request; if records are lost too, raise --buffer-size");
	if (merge->listener.cut_blocks)
		log_warn_once(
			"some HTTP/2 header blocks are too large or malformed, so some of their connections' fields are unknown");
	totals.unpaired += merge->listener.unpaired;
	merge->listener.unpaired = 0;
	delay_release_until(&merge->held, horizon - WAIT);
	return 0;
}

static int finish(void *context)
{
	struct merge *merge = context;

	tick(merge, ~0ULL);
	map_free(&merge->reported);
	buf_free(&merge->key);
	return 0;
}

struct merge *merge_new(struct session *session, const struct settings *settings, struct sink next)
{
	static const struct consumer_type type = { .forget = forget,
						   .tick = tick,
						   .finish = finish };
	struct merge *merge = consumer_new(session, &type, sizeof(*merge));

	if (merge)
		*merge = (struct merge){ { settings->starts ? on_begun : NULL, on_ended,
					   settings->headers },
					 session,
					 settings,
					 next,
					 .held = { HELD_MAX, release, merge } };
	return merge;
}

struct stream_reader merge_reader(struct merge *merge)
{
	static const struct protocol *const protocols[] = { &http2_protocol, &http1_protocol,
							    NULL };

	return (struct stream_reader){ protocols, &merge->listener };
}

struct sink merge_probes(struct merge *merge, const struct producer *probes)
{
	merge->probes = probes;
	return (struct sink){ on_probed, merge };
}
