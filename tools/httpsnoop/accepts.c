// SPDX-License-Identifier: MIT
#include "accepts.h"

#include "connection.h"
#include "bpf/net/accept.h"
#include "report/totals.h"
#include "socket.h"
#include "timeline.h"
#include "trace/fetch.h"
#include "trace/module.h"

#include "accept.skel.h"
#include "hits.skel.h"

static struct accept_bpf *kernel_skeleton;

static struct bpf_object_skeleton *open_kernel(void)
{
	kernel_skeleton = accept_bpf__open();
	return kernel_skeleton ? kernel_skeleton->skeleton : NULL;
}

static void on_kernel_record(const struct record *head, size_t size __maybe_unused,
			     const struct site *site __maybe_unused)
{
	const struct accept_record *record = (const void *)head;
	struct moment moment = {
		.kind = head->kind == ACCEPT_BEGIN ? MOMENT_ACCEPT : MOMENT_HANGUP,
		.origin = head->origin,
		.channel.source = socket_source.name,
		.accepted_at = record->accepted_at,
	};

	socket_set_ip_peer(&moment.channel, &record->peer);
	timeline_add(&moment);
}

static void stop_kernel(void)
{
	free(kernel_skeleton);
}

struct source accepts_source = {
	.name = "connections",
	.open = open_kernel,
	.is_wanted = source_is_always_wanted,
	.record = on_kernel_record,
	.stop = stop_kernel,
};

struct node_key {
	u32 pid;
	char peer[PEER_SIZE];
};

static struct hits_bpf *node_skeleton;
static struct map accept_times; /* by struct node_key */

static struct bpf_object_skeleton *open_node(void)
{
	node_skeleton = hits_bpf__open();
	return node_skeleton ? node_skeleton->skeleton : NULL;
}

static int pick_node_site(struct module *module, const struct usdt *usdt, enum moment_kind kind)
{
	struct arg peer[] = { { .name = "remote", .index = ARG_BY_NAME },
			      { .name = "port", .index = ARG_BY_NAME } };
	struct pick pick = { .program = "forward_hit", .usdt = usdt, .spec.role = kind };
	struct site_args args;

	site_args_of_usdt(&args, usdt);
	array_for_each(arg, peer) {
		if (!arg_resolve(arg, usdt))
			return 0;
		spec_add(&pick.spec, fetch_of_arg(&args, arg));
	}
	return site_add(module, &node_accepts_source, &pick);
}

static int pick_node(struct module *module, struct binary *binary)
{
	int err = 0;

	vec_for_each(usdt, &binary->usdts) {
		if (usdt_is(usdt, "node", "net__server__connection"))
			err = err ?: pick_node_site(module, usdt, MOMENT_ACCEPT);
		else if (usdt_is(usdt, "node", "net__stream__end"))
			err = err ?: pick_node_site(module, usdt, MOMENT_HANGUP);
	}
	return err;
}

/* Node fires the end for each call of end(), on any socket, so only an accept's first counts. */
static bool pair(struct moment *moment)
{
	struct node_key key = { .pid = moment->origin.pid };
	u64 *time;

	memcpy(key.peer, moment->channel.peer, sizeof(key.peer));
	time = map_find(&accept_times, &key, sizeof(key));
	if (time) {
		moment->accepted_at = *time;
		map_remove(&accept_times, time);
	}
	if (moment->kind == MOMENT_HANGUP)
		return moment->accepted_at;
	if (accept_times.len == CONNECTIONS_MAX) {
		map_remove(&accept_times, map_oldest(&accept_times));
		totals.evicted++;
	}
	time = map_add(&accept_times, &key, sizeof(key), sizeof(*time));
	if (time)
		*time = moment->origin.time;
	return true;
}

static void on_node_record(const struct record *record, size_t size, const struct site *site)
{
	struct moment moment = { site->role, record->origin, .channel.source = "usdt" };
	struct value peer[2];

	hit_read(record, size, peer, ARRAY_SIZE(peer));
	if (peer[0].kind == VALUE_TEXT && !peer[0].cut && peer[1].kind != VALUE_UNKNOWN &&
	    peer[1].number)
		channel_set_peer(&moment.channel, (struct slice){ peer[0].text, peer[0].len },
				 (u16)peer[1].number);
	/* With no peer, nothing tells which connection ends. */
	if (*moment.channel.peer ? pair(&moment) : moment.kind == MOMENT_ACCEPT)
		timeline_add(&moment);
}

static void stop_node(void)
{
	map_free(&accept_times);
	free(node_skeleton);
}

struct source node_accepts_source = {
	.name = "Node's connections",
	.open = open_node,
	.pick = pick_node,
	.record = on_node_record,
	.stop = stop_node,
};
