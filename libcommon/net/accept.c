// SPDX-License-Identifier: MIT
/* The user-space half of bpf/net/accept.bpf.c, which pairs accepts with ends by itself. */
#include "net/accept.h"

#include "bpf/net/accept.h"
#include "net/socket.h"

#include "accept.skel.h"

struct accepts {
	struct producer producer;
	struct sink next;
};

const struct operation_type connection_type = { "connection", sizeof(struct connection) };

static void *open_programs(void *context)
{
	return accept_bpf__open_opts(producer_core_options(&((struct accepts *)context)->producer));
}

static void on_record(void *context, const struct record *head, size_t size __maybe_unused,
		      const struct site *site __maybe_unused)
{
	const struct accept_record *record = (const void *)head;
	struct connection connection = {
		{ &connection_type, head->origin, record->accepted_at, head->origin.time,
		  head->kind == ACCEPT_BEGIN ? OUTCOME_OPEN : OUTCOME_COMPLETE },
		{ SOCKET_SOURCE },
	};

	channel_set_address(&connection.channel, &record->peer);
	sink_send(&((struct accepts *)context)->next, &connection.operation);
}

void accepts_add(struct session *session, struct sink connections)
{
	static const struct producer_type producer = { "connections", open_programs };
	static const struct consumer_type consumer = { on_record };
	struct accepts *accepts = consumer_new(session, &consumer, sizeof(*accepts));

	if (!accepts)
		return;
	*accepts = (struct accepts){ { &producer, accepts, .needs_no_site = true }, connections };
	producer_add(session, &accepts->producer);
}
