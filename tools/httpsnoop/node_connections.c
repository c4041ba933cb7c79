// SPDX-License-Identifier: MIT
/* Pairs node:net-server-connection with node:net-stream-end, by the peer's address. */
#include "node_connections.h"

#include "trace/fetch.h"
#include "trace/hits.h"
#include "trace/pairs.h"
#include "trace/site.h"

struct node_connections {
	struct producer producer;
	struct sink next;
	struct pairs accept_times; /* by struct key */
};

struct key {
	u32 pid;
	char peer[PEER_SIZE];
};

/* The site's role is the outcome that its hits report. */
static int pick_site(struct node_connections *node, const struct usdt *usdt, enum outcome outcome)
{
	struct arg peer[] = { { .name = "remote", .index = ARG_BY_NAME },
			      { .name = "port", .index = ARG_BY_NAME } };
	struct pick pick = { .program = HITS_PROGRAM, .usdt = usdt, .spec.role = outcome };
	struct site_args args;

	site_args_of_usdt(&args, usdt);
	array_for_each(arg, peer) {
		if (!arg_resolve(arg, usdt))
			return 0;
		spec_add(&pick.spec, fetch_of_arg(&args, arg));
	}
	return site_add(&node->producer, usdt->binary, &pick);
}

static int pick(void *context, struct binary *binary)
{
	int err = 0;

	vec_for_each(usdt, &binary->usdts) {
		if (usdt_is(usdt, "node", "net__server__connection"))
			err = err ?: pick_site(context, usdt, OUTCOME_OPEN);
		else if (usdt_is(usdt, "node", "net__stream__end"))
			err = err ?: pick_site(context, usdt, OUTCOME_COMPLETE);
	}
	return err;
}

/* Node fires the end at each end() of any socket, so only the first after an accept counts. */
static void pair(struct pairs *accept_times, struct connection *connection)
{
	struct operation *operation = &connection->operation;
	struct key key = { .pid = operation->origin.pid };
	u64 *time;

	memcpy(key.peer, connection->channel.peer, sizeof(key.peer));
	time = pairs_find(accept_times, &key, sizeof(key), 0);
	if (time) {
		operation->start = operation->start ?: *time;
		pairs_remove(accept_times, time, NULL);
	}
	time = operation->outcome == OUTCOME_OPEN ?
		       pairs_add(accept_times, &key, sizeof(key), 0, 0) :
		       NULL;
	if (time)
		*time = operation->start;
}

static void on_record(void *context, const struct record *record, size_t size,
		      const struct site *site)
{
	struct node_connections *node = context;
	u64 now = record->origin.time;
	struct connection connection = {
		{ &connection_type, record->origin, site->role == OUTCOME_OPEN ? now : 0, now,
		  site->role },
		{ "usdt" },
	};
	struct value peer[2];

	hit_read(record, size, peer, ARRAY_SIZE(peer));
	if (peer[0].kind == VALUE_TEXT && !peer[0].cut && peer[1].kind != VALUE_UNKNOWN &&
	    peer[1].number)
		channel_set_host(&connection.channel, peer[0].text, peer[0].len,
				 (u16)peer[1].number);
	if (*connection.channel.peer)
		pair(&node->accept_times, &connection);
	if (connection.operation.start)
		sink_send(&node->next, &connection.operation);
}

static void free_times(void *context)
{
	map_free(&((struct node_connections *)context)->accept_times.map);
}

void node_connections_add(struct session *session, struct sink connections)
{
	static const struct producer_type producer = { "Node's connections", hits_open,
						       .pick = pick };
	static const struct consumer_type consumer = { on_record, .free = free_times };
	struct node_connections *node = consumer_new(session, &consumer, sizeof(*node));

	if (!node)
		return;
	*node = (struct node_connections){ { &producer, node },
					   connections,
					   { sizeof(u64), STREAMS_MAX } };
	producer_add(session, &node->producer);
}
