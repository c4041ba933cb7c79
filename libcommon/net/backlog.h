/* SPDX-License-Identifier: MIT */
/*
 * What waits at a server's sockets without any read or write to show it: connections in an accept
 * queue, input that has not been read, and requests that were read before the run and have not been
 * answered. The sockets of the traced processes are surveyed at the start, up to twice a second,
 * and before each report.
 */
#pragma once

#include "net/socket.h"
#include "report/operation.h"
#include "util/clock.h"
#include "util/map.h"

#define SURVEY_PERIOD (500 * NS_PER_MS)

/* A listening socket. */
struct listen_queue {
	pid_t pid;
	char address[PEER_SIZE];
	u32 waiting; /* connections that have not been accepted */
	u32 limit;
	u64 dropped; /* packets that it has refused since the run began, as when it is full */

	/* Private. */
	u32 drops_before;
	u64 survey;
};

/* A connection with a request that no parser has seen. */
struct waiting_request {
	struct operation operation; /* open; its start is when the input arrived, or 0 */
	struct channel channel;
	bool is_reported; /* for the caller; stays as set while the same input waits */

	/* Private. */
	u64 survey; /* the last that found it */
	u32 inode;  /* if the request was read before the run */
};

/* As of the last survey. Both may be iterated with map_for_each(). */
struct backlog {
	struct map queues;   /* of struct listen_queue */
	struct map requests; /* of struct waiting_request */
	u64 surveyed_at;
};

extern const struct operation_type waiting_type;

/*
 * Surveys the services that speak one of @protocols, which are flags of enum speaks. @sink gets
 * each request that was read before the run, and whose socket closed unanswered.
 */
const struct backlog *backlog_new(struct session *session, struct sockets *sockets, u32 protocols,
				  struct sink sink);
