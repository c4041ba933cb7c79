/* SPDX-License-Identifier: MIT */
/*
 * Joins the clear text of TLS sessions with what their sockets tell: the peer, when input arrived,
 * when output was sent, and how the connection ended. The parsers then see a session as they see a
 * socket without TLS.
 */
#pragma once

#include "net/tie.h"
#include "net/unsent.h"
#include "trace/process.h"

struct tls_sessions {
	struct session *run;
	struct streams streams; /* of clear text */
	struct map sessions;	/* struct tls_session, by id, least recently used first */
	struct map waiting;	/* pointers to those that a tick has to look at, by id */
	struct map sockets;	/* struct tls_socket, by the address of its stream */
	struct unsent_pool unsent;
	struct ties ties;
};

/* If @clear has no protocols, there are no sessions, and the sockets only cause a warning. */
void tls_sessions_init(struct tls_sessions *all, struct session *run, struct stream_reader clear,
		       struct channel channel);

/* The reader of the sockets that carry TLS. They must all be freed before tls_sessions_finish(). */
struct stream_reader tls_sessions_socket_reader(struct tls_sessions *all);

void tls_sessions_take(struct tls_sessions *all, const struct tls_record *record);

/* As the callbacks of a consumer. */
void tls_sessions_forget(struct tls_sessions *all, const struct process *process);
void tls_sessions_tick(struct tls_sessions *all, u64 horizon);
void tls_sessions_finish(struct tls_sessions *all);
