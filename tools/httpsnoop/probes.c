// SPDX-License-Identifier: MIT
/* Pairs the hits of start and end probes into exchanges. */
#include "probes.h"

#include "probe/symbols.h"
#include "providers.h"
#include "report/totals.h"
#include "trace/fetch.h"
#include "trace/hits.h"
#include "trace/pairs.h"
#include "trace/process.h"

/* Past this many, the oldest are taken to have been cancelled, for which there is no probe. */
#define OPEN_MAX 32768

/* The requests that are open under one key. */
struct queue {
	struct exchange *oldest, *newest;
	bool overlapped;
};

struct decoded_hit {
	const struct http_provider *provider;
	const struct hit *hit;
	struct value fields[FIELD_COUNT];
};

struct probes {
	struct producer producer;
	const struct settings *settings;
	struct listener *listener;
	bool is_alone;
	struct pairs queues; /* by make_key() */
	size_t open_count;   /* of requests in all queues */
	struct buf key;
};

static int pick_site(struct probes *probes, const struct usdt *usdt)
{
	enum probe_action action;
	const struct http_provider *provider = provider_of(usdt, &action);
	struct pick pick = { .program = HITS_PROGRAM, .usdt = usdt, .data = provider };
	struct site_args args;

	if (!provider)
		return 0;
	pick.spec = (struct site_spec){ .role = action, .tag = provider->role };
	if (provider->pairing == PAIR_OPTIONAL)
		pick.spec.tag = TAG_EITHER_ROLE;
	else if (!settings_want(probes->settings, provider->role))
		return 0;
	/* Its end makes a whole row alone, so a request is lost only if that is, and only once. */
	pick.spec.is_optional = provider->pairing == PAIR_OPTIONAL && action == PROBE_START &&
				!probes->settings->starts;
	site_args_of_usdt(&args, usdt);
	for (enum http_field field = 0; field < FIELD_COUNT; field++) {
		struct arg arg;
		bool is_there = provider_arg(provider, usdt, field, &arg);

		spec_add(&pick.spec, is_there ? fetch_of_arg(&args, &arg) : (struct fetch){});
	}
	return site_add(&probes->producer, usdt->binary, &pick);
}

static int pick(void *context, struct binary *binary)
{
	struct probes *probes = context;
	int err = 0;

	vec_for_each(usdt, &binary->usdts) {
		if (!probes->is_alone && usdt_is(usdt, "node", "http__server__request") &&
		    is_node_addon(binary))
			return 0;
	}
	vec_for_each(usdt, &binary->usdts)
		err = err ?: pick_site(probes, usdt);
	return err;
}

static struct slice text_of(const struct decoded_hit *seen, enum http_field field)
{
	const struct value *value = &seen->fields[field];

	return value->kind == VALUE_TEXT ? (struct slice){ value->text, value->len } :
					   (struct slice){ "", 0 };
}

/* Empty if it was cut: what is left of an address or a template could be another. */
static struct slice whole_text_of(const struct decoded_hit *seen, enum http_field field)
{
	return seen->fields[field].cut ? (struct slice){ "", 0 } : text_of(seen, field);
}

/* 0 unless it is a number from 1 to @most. */
static u64 number_of(const struct decoded_hit *seen, enum http_field field, u64 most)
{
	const struct value *value = &seen->fields[field];
	bool is_number = value->kind == VALUE_INT || value->kind == VALUE_UINT;

	return is_number && value->number <= most ? value->number : 0;
}

static void make_key(struct buf *key, const struct decoded_hit *seen)
{
	key->len = 0;
	buf_add(key, &seen->provider, sizeof(void *));
	buf_add(key, &seen->hit->record.origin.pid, sizeof(u32));
	for (enum http_field field = 0; field < FIELD_COUNT; field++) {
		const struct value *value = &seen->fields[field];
		struct slice text = text_of(seen, field);

		if (!(seen->provider->key & 1U << field))
			continue;
		buf_add(key, value->kind == VALUE_TEXT ? &(u64){ text.len } : &value->number,
			sizeof(u64));
		buf_add(key, text.data, text.len);
	}
}

static u64 free_queue(void *context, void *entry)
{
	struct probes *probes = context;
	struct queue *queue = entry;
	u64 unpaired = 0;

	for (struct exchange *exchange; (exchange = queue->oldest); probes->open_count--) {
		queue->oldest = exchange->next;
		unpaired += !listener_drop(probes->listener, NULL, exchange);
		exchange_free(exchange);
	}
	return unpaired;
}

/* The queue goes with its last request. */
static struct exchange *take_oldest(struct probes *probes, struct queue *queue)
{
	struct exchange *exchange = queue->oldest;

	probes->open_count--;
	queue->oldest = exchange->next;
	if (!queue->oldest)
		pairs_remove(&probes->queues, queue, NULL);
	return exchange;
}

/* After a dropped record, the order of a queue no longer says which request an end belongs to. */
static u64 drops_that_matter(const struct decoded_hit *seen)
{
	enum pairing pairing = seen->provider->pairing;

	return pairing == PAIR_UNIQUE || pairing == PAIR_OPTIONAL ? 0 : seen->hit->lost_before;
}

static struct channel channel_of(const struct decoded_hit *seen)
{
	struct channel channel = { .source = PROBES_SOURCE, .hides_tls = true };
	unsigned int port = number_of(seen, FIELD_PORT, 65535);
	struct slice peer = whole_text_of(seen, FIELD_PEER), host = whole_text_of(seen, FIELD_HOST);

	if (peer.len < PEER_SIZE)
		memcpy(channel.peer, peer.data, peer.len);
	if (port)
		channel_set_host(&channel, host.data, host.len, port);
	return channel;
}

static enum role role_of(const struct decoded_hit *seen)
{
	return seen->provider->pairing == PAIR_OPTIONAL ? number_of(seen, FIELD_ROLE, ROLE_CLIENT) :
							  seen->provider->role;
}

/* Reports @exchange, and frees it. */
static void end_exchange(const struct probes *probes, const struct decoded_hit *seen,
			 struct exchange *exchange, enum outcome outcome)
{
	const struct channel channel = channel_of(seen);
	struct exchange ended = *exchange;

	ended.operation.outcome = outcome;
	ended.channel = &channel;
	probes->listener->ended(probes->listener, NULL, &ended);
	exchange_free(exchange);
}

/* One that starts at this hit, or NULL. */
static struct exchange *exchange_of(const struct decoded_hit *seen)
{
	const struct origin *origin = &seen->hit->record.origin;
	struct exchange *exchange =
		exchange_new(role_of(seen), text_of(seen, FIELD_METHOD), text_of(seen, FIELD_URL));

	totals.lost += !exchange;
	if (!exchange)
		return NULL;
	exchange->operation.origin = *origin;
	exchange->operation.start = origin->time;
	exchange->is_credible = true;
	exchange->method_cut |= seen->fields[FIELD_METHOD].cut;
	exchange->url_cut |= seen->fields[FIELD_URL].cut;
	return exchange;
}

static void on_start(struct probes *probes, const struct decoded_hit *seen, struct queue *queue)
{
	const struct channel channel = channel_of(seen);
	struct exchange *exchange = exchange_of(seen);

	if (exchange && !exchange_keep_channel(exchange, &channel)) {
		totals.lost++;
		exchange_free(exchange);
		return;
	}
	if (exchange && !queue)
		queue = pairs_add(&probes->queues, probes->key.data, probes->key.len,
				  (pid_t)exchange->operation.origin.pid, drops_that_matter(seen));
	if (!exchange || !queue) {
		exchange_free(exchange);
		return;
	}
	listener_open(probes->listener, NULL, exchange);
	if (probes->listener->begun)
		probes->listener->begun(probes->listener, NULL, exchange);
	queue->overlapped = queue->oldest;
	*(queue->oldest ? &queue->newest->next : &queue->oldest) = exchange;
	queue->newest = exchange;
	if (++probes->open_count > OPEN_MAX)
		pairs_remove(&probes->queues, map_oldest(&probes->queues.map), &totals.evicted);
}

static void on_end(struct probes *probes, const struct decoded_hit *seen, struct queue *queue)
{
	bool is_ambiguous = queue->overlapped && seen->provider->pairing != PAIR_IN_ORDER;
	struct exchange *exchange = take_oldest(probes, queue);

	exchange->operation.end = seen->hit->record.origin.time;
	if (is_ambiguous) {
		exchange->operation.start = 0;
		log_warn_once(
			"%s's probes cannot tell overlapping requests apart, so their latency is unknown; --source socket can",
			seen->provider->name);
	} else {
		exchange->status = number_of(seen, FIELD_STATUS, 999);
	}
	end_exchange(probes, seen, exchange, OUTCOME_COMPLETE);
}

static void on_reset(struct probes *probes, const struct decoded_hit *seen, struct queue *queue)
{
	for (bool is_last = false; !is_last;) {
		is_last = queue->oldest == queue->newest;
		end_exchange(probes, seen, take_oldest(probes, queue), OUTCOME_ABORTED);
	}
}

static void read_whole_end(const struct decoded_hit *seen, struct exchange *exchange)
{
	u64 now = exchange->operation.origin.time,
	    duration = number_of(seen, FIELD_DURATION, ~0ULL);
	struct slice route = whole_text_of(seen, FIELD_ROUTE);

	exchange->operation.end = now;
	exchange->operation.start = duration && duration < now ? now - duration : 0;
	exchange->status = number_of(seen, FIELD_STATUS, 999);
	exchange->bytes[HTTP_REQUEST] = number_of(seen, FIELD_REQUEST_BYTES, ~0ULL);
	exchange->bytes[HTTP_RESPONSE] = number_of(seen, FIELD_RESPONSE_BYTES, ~0ULL);
	buf_add(&exchange->route, route.data, route.len);
}

/* An end that repeats all that its start said. @queue is NULL if that start was not seen. */
static void on_whole_end(struct probes *probes, const struct decoded_hit *seen, struct queue *queue)
{
	struct exchange *exchange = exchange_of(seen);

	if (!exchange)
		return;
	if (queue) {
		struct exchange *started = take_oldest(probes, queue);

		exchange->note = started->note;
		exchange_free(started);
	}
	read_whole_end(seen, exchange);
	end_exchange(probes, seen, exchange,
		     number_of(seen, FIELD_STATUS, ~0ULL) ? OUTCOME_COMPLETE : OUTCOME_ABORTED);
}

/* A client sends one request at a time on a real descriptor, so an open one there has failed. */
static bool supersedes(const struct decoded_hit *seen)
{
	return seen->provider->pairing == PAIR_ALONE && number_of(seen, FIELD_ID, INT32_MAX);
}

static void on_record(void *context, const struct record *record, size_t size,
		      const struct site *site)
{
	struct probes *probes = context;
	struct decoded_hit seen = { .provider = site->data, .hit = (const struct hit *)record };
	struct queue *queue;

	hit_read(record, size, seen.fields, FIELD_COUNT);
	if (!settings_want(probes->settings, role_of(&seen)))
		return;
	make_key(&probes->key, &seen);
	queue = pairs_find(&probes->queues, probes->key.data, probes->key.len,
			   drops_that_matter(&seen));
	if (queue && site->role == PROBE_START && supersedes(&seen)) {
		pairs_remove(&probes->queues, queue, &totals.unpaired);
		queue = NULL;
	}
	if (site->role == PROBE_START)
		on_start(probes, &seen, queue);
	else if (seen.provider->pairing == PAIR_OPTIONAL)
		on_whole_end(probes, &seen, queue);
	else if (queue)
		(site->role == PROBE_END ? on_end : on_reset)(probes, &seen, queue);
	else
		totals.unpaired += site->role == PROBE_END;
}

static void forget(void *context, struct process *process)
{
	struct probes *probes = context;

	if (process_has_site(process, &probes->producer, ROLE_SERVER) ||
	    process_has_site(process, &probes->producer, ROLE_CLIENT) ||
	    process_has_site(process, &probes->producer, TAG_EITHER_ROLE))
		pairs_forget(&probes->queues, process->pid);
}

static int finish(void *context)
{
	struct probes *probes = context;

	pairs_forget(&probes->queues, 0);
	buf_free(&probes->key);
	return 0;
}

void probes_add(struct session *session, const struct settings *settings, struct merge *merge,
		bool is_alone)
{
	static const struct producer_type producer = { PROBES_SOURCE, hits_open, .pick = pick };
	static const struct consumer_type consumer = { on_record, .forget = forget,
						       .finish = finish };
	struct probes *probes = consumer_new(session, &consumer, sizeof(*probes));

	if (!probes)
		return;
	*probes = (struct probes){ { &producer, probes },
				   settings,
				   merge_probes(merge, &probes->producer),
				   is_alone,
				   { sizeof(struct queue), OPEN_MAX + 1, free_queue, probes } };
	producer_add(session, &probes->producer);
}
