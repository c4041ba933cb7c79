// SPDX-License-Identifier: MIT
#include "probes.h"

#include <stdio.h>

#include "coverage.h"
#include "probe/symbols.h"
#include "providers.h"
#include "report/totals.h"
#include "requests.h"
#include "run/tool.h"
#include "trace/fetch.h"

#include "hits.skel.h"

/* Past this many, the oldest are taken to have been cancelled, for which there is no probe. */
#define OPEN_MAX 32768

/* The requests that are open under one key. */
struct queue {
	struct exchange *oldest, *newest;
	pid_t pid;
	u64 lost_before;
	bool overlapped;
};

/* A hit, decoded. */
struct sighting {
	const struct http_provider *provider;
	const struct hit *hit;
	struct value fields[FIELD_COUNT];
};

static struct hits_bpf *skeleton;
static struct map queues;
static size_t open_count;
static struct buf key;
static bool is_alone;

void probes_stand_alone(void)
{
	is_alone = true;
}

static struct bpf_object_skeleton *open_skeleton(void)
{
	skeleton = hits_bpf__open();
	return skeleton ? skeleton->skeleton : NULL;
}

static bool is_wanted(const struct http_provider *provider, enum probe_action action)
{
	if (provider->pairing == PAIR_NEVER)
		return action == PROBE_END || request_settings.starts;
	return requests_wants(provider->role);
}

static int pick_site(struct module *module, const struct usdt *usdt)
{
	enum probe_action action;
	const struct http_provider *provider = provider_of(usdt, &action);
	struct pick pick = { .program = "forward_hit", .usdt = usdt, .data = provider };
	struct site_args args;

	if (!provider || !is_wanted(provider, action))
		return 0;
	pick.spec = (struct site_spec){ .role = action, .tag = provider->role };
	if (provider->pairing == PAIR_NEVER)
		pick.spec.tag = TAG_EITHER_ROLE;
	site_args_of_usdt(&args, usdt);
	for (enum http_field field = 0; field < FIELD_COUNT; field++) {
		struct arg arg;
		bool is_there = provider_arg(provider, usdt, field, &arg);

		spec_add(&pick.spec, is_there ? fetch_of_arg(&args, &arg) : (struct fetch){});
	}
	return site_add(module, &probes_source, &pick);
}

static int pick(struct module *module, struct binary *binary)
{
	int err = 0;

	vec_for_each(usdt, &binary->usdts) {
		if (!is_alone && usdt_is(usdt, "node", "http__server__request") &&
		    is_node_addon(binary))
			return 0;
	}
	vec_for_each(usdt, &binary->usdts)
		err = err ?: pick_site(module, usdt);
	return err;
}

static struct slice text_of(const struct sighting *seen, enum http_field field)
{
	const struct value *value = &seen->fields[field];

	return value->kind == VALUE_TEXT ? (struct slice){ value->text, value->len } :
					   (struct slice){ "", 0 };
}

/* Empty if it was cut: what is left of an address or a template could be another. */
static struct slice whole_text_of(const struct sighting *seen, enum http_field field)
{
	return seen->fields[field].cut ? (struct slice){ "", 0 } : text_of(seen, field);
}

/* 0 unless it is a number from 1 to @most. */
static u64 number_of(const struct sighting *seen, enum http_field field, u64 most)
{
	const struct value *value = &seen->fields[field];
	bool is_number = value->kind == VALUE_INT || value->kind == VALUE_UINT;

	return is_number && value->number <= most ? value->number : 0;
}

static void make_key(const struct sighting *seen)
{
	key.len = 0;
	buf_add(&key, &seen->provider, sizeof(void *));
	buf_add(&key, &seen->hit->record.origin.pid, sizeof(u32));
	for (enum http_field field = 0; field < FIELD_COUNT; field++) {
		const struct value *value = &seen->fields[field];
		struct slice text = text_of(seen, field);

		if (!(seen->provider->key & 1U << field))
			continue;
		buf_add(&key, value->kind == VALUE_TEXT ? &(u64){ text.len } : &value->number,
			sizeof(u64));
		buf_add(&key, text.data, text.len);
	}
}

/* The queue goes with its last request. */
static struct exchange *take_oldest(struct queue *queue)
{
	struct exchange *exchange = queue->oldest;

	open_count--;
	queue->oldest = exchange->next;
	if (!queue->oldest)
		map_remove(&queues, queue);
	return exchange;
}

static void discard(struct queue *queue, u64 *counter)
{
	for (bool is_last = false; !is_last; ++*counter) {
		is_last = queue->oldest == queue->newest;
		exchange_free(take_oldest(queue));
	}
}

/* After a loss, the order of a queue no longer says which request an end belongs to. */
static struct queue *find_queue(const struct sighting *seen)
{
	struct queue *queue;

	make_key(seen);
	queue = map_find(&queues, key.data, key.len);
	if (!queue || queue->lost_before == seen->hit->lost_before ||
	    seen->provider->pairing == PAIR_UNIQUE)
		return queue;
	discard(queue, &totals.unpaired);
	return NULL;
}

static struct channel channel_of(const struct sighting *seen)
{
	struct channel channel = { .source = probes_source.name, .hides_tls = true };
	unsigned int port = number_of(seen, FIELD_PORT, 65535);
	struct slice peer = whole_text_of(seen, FIELD_PEER);

	if (peer.len < PEER_SIZE)
		memcpy(channel.peer, peer.data, peer.len);
	if (port)
		channel_set_peer(&channel, whole_text_of(seen, FIELD_HOST), port);
	return channel;
}

static void report_start(const struct sighting *seen, const struct exchange *exchange)
{
	struct channel channel = channel_of(seen);

	if (!coverage_take_start(exchange))
		requests_begin(&channel, exchange);
}

/* One that starts at this hit, or NULL. */
static struct exchange *exchange_of(const struct sighting *seen, enum http_role role)
{
	const struct origin *origin = &seen->hit->record.origin;
	struct exchange *exchange =
		exchange_new(role, text_of(seen, FIELD_METHOD), text_of(seen, FIELD_URL));

	coverage_note_hit(origin, role);
	if (!exchange)
		return NULL;
	exchange->origin = *origin;
	exchange->start = origin->time;
	exchange->method_cut |= seen->fields[FIELD_METHOD].cut;
	exchange->url_cut |= seen->fields[FIELD_URL].cut;
	return exchange;
}

static void on_start(const struct sighting *seen, struct queue *queue)
{
	struct exchange *exchange = exchange_of(seen, seen->provider->role);

	if (exchange && !queue)
		queue = map_add(&queues, key.data, key.len, sizeof(*queue));
	if (!exchange || !queue) {
		exchange_free(exchange);
		totals.lost++;
		return;
	}
	if (request_settings.starts)
		report_start(seen, exchange);
	queue->overlapped = queue->oldest;
	*(queue->oldest ? &queue->newest->next : &queue->oldest) = exchange;
	queue->newest = exchange;
	queue->pid = (pid_t)exchange->origin.pid;
	queue->lost_before = seen->hit->lost_before;
	if (++open_count > OPEN_MAX)
		discard(map_oldest(&queues), &totals.evicted);
}

static void report(const struct sighting *seen, struct exchange *exchange)
{
	struct channel channel = channel_of(seen);

	requests_add(&channel, exchange);
	exchange_free(exchange);
}

static void on_end(const struct sighting *seen, struct queue *queue)
{
	bool is_ambiguous = queue->overlapped && seen->provider->pairing != PAIR_IN_ORDER;
	struct exchange *exchange = take_oldest(queue);

	exchange->end = seen->hit->record.origin.time;
	if (is_ambiguous) {
		exchange->start = 0;
		log_warn_once(
			"%s's probes cannot tell overlapping requests apart, so their latency is unknown; --source socket can",
			seen->provider->name);
	} else {
		exchange->status = number_of(seen, FIELD_STATUS, 999);
	}
	report(seen, exchange);
}

static void on_reset(const struct sighting *seen, struct queue *queue)
{
	for (bool is_last = false; !is_last;) {
		struct exchange *exchange;

		is_last = queue->oldest == queue->newest;
		exchange = take_oldest(queue);
		exchange->outcome = HTTP_ABORTED;
		report(seen, exchange);
	}
}

static void read_whole_end(const struct sighting *seen, struct exchange *exchange)
{
	u64 now = exchange->origin.time, duration = number_of(seen, FIELD_DURATION, ~0ULL);
	struct slice route = whole_text_of(seen, FIELD_ROUTE);

	exchange->end = now;
	exchange->start = duration && duration < now ? now - duration : 0;
	exchange->status = number_of(seen, FIELD_STATUS, 999);
	if (!number_of(seen, FIELD_STATUS, ~0ULL))
		exchange->outcome = HTTP_ABORTED;
	exchange->bytes[HTTP_REQUEST] = number_of(seen, FIELD_REQUEST_BYTES, ~0ULL);
	exchange->bytes[HTTP_RESPONSE] = number_of(seen, FIELD_RESPONSE_BYTES, ~0ULL);
	buf_add(&exchange->route, route.data, route.len);
}

/* A hit that needs no other. */
static void on_whole(const struct sighting *seen, enum probe_action action)
{
	enum http_role role = number_of(seen, FIELD_ROLE, HTTP_CLIENT);
	struct channel channel = channel_of(seen);
	struct exchange *exchange;

	if (!requests_wants(role))
		return;
	exchange = exchange_of(seen, role);
	if (!exchange) {
		totals.lost++;
	} else if (action == PROBE_START) {
		report_start(seen, exchange);
	} else {
		read_whole_end(seen, exchange);
		if (!coverage_take_end(exchange))
			requests_add(&channel, exchange);
	}
	exchange_free(exchange);
}

/* A client sends one request at a time on a real descriptor, so an open one there has failed. */
static bool supersedes(const struct sighting *seen)
{
	return seen->provider->pairing == PAIR_ALONE && number_of(seen, FIELD_ID, INT32_MAX);
}

static void on_record(const struct record *record, size_t size, const struct site *site)
{
	struct sighting seen = { .provider = site->data, .hit = (const struct hit *)record };
	struct queue *queue;

	hit_read(record, size, seen.fields, FIELD_COUNT);
	if (seen.provider->pairing == PAIR_NEVER) {
		on_whole(&seen, site->role);
		return;
	}
	queue = find_queue(&seen);
	if (queue && site->role == PROBE_START && supersedes(&seen)) {
		discard(queue, &totals.unpaired);
		queue = NULL;
	}
	if (site->role == PROBE_START)
		on_start(&seen, queue);
	else if (queue)
		(site->role == PROBE_END ? on_end : on_reset)(&seen, queue);
	else
		totals.unpaired += site->role == PROBE_END;
}

static void forget(pid_t pid)
{
	if (!coverage_forget(pid))
		return;
	map_for_each(struct queue, queue, &queues) {
		if (queue->pid == pid)
			discard(queue, &totals.unpaired);
	}
}

static int finish(void)
{
	coverage_tick(~0ULL);
	map_for_each(struct queue, queue, &queues)
		discard(queue, &totals.unpaired);
	return 0;
}

static void stop(void)
{
	finish();
	map_free(&queues);
	coverage_free();
	buf_free(&key);
	free(skeleton);
}

struct source probes_source = {
	.name = "usdt",
	.open = open_skeleton,
	.pick = pick,
	.record = on_record,
	.tick = coverage_tick,
	.forget = forget,
	.finish = finish,
	.stop = stop,
};
