/* SPDX-License-Identifier: MIT */
/*
 * Decides whether a connection's answers have been paired with the right queries.
 *
 * Only their order relates the two. After a late join or a gap, queries that we never saw may still
 * be waiting, and then each of ours gets an earlier one's answer. That shows only afterwards, as a
 * *stray* answer, for which no query is waiting. So finished queries are held back, and a stray
 * answer turns them into lost ones. The pairing becomes sure, and they are released, when:
 *
 * - no query is waiting, and the connection closes or stays quiet for PAIRING_QUIET;
 * - PAIRING_ROUNDS *rounds* have passed (some queries, then all of their answers), and the client
 *   has not been seen to *overlap* them by asking more while answers are still coming; or
 * - PAIRING_RESTS rounds have each been followed by a *rest*, a silence as long as the round. Were
 *   answers still due, one would have come in some rest.
 *
 * A round, a silence or a close does not count if the socket had more due at its last answer.
 * Queries that cannot be held any longer are lost if the client overlaps, and otherwise believed.
 */
#pragma once

#include "bpf/net/stream.h"
#include "proto/db/query.h"
#include "util/clock.h"
#include "util/list.h"

#define PAIRING_QUIET (100 * NS_PER_MS)
#define PAIRING_ROUNDS 16
#define PAIRING_RESTS 32
#define PAIRING_HOLD_TIME (500 * NS_PER_MS)
#define PAIRING_HELD_MAX 4096 /* queries of all connections */

/* The queries that are held back, of all connections. */
struct held_queries {
	struct list batches; /* one for each connection that has any, the oldest first */
	struct sink sink;
	size_t count;
	bool has_lost; /* some have been released as lost */
};

/* A parser has one for its connection, and points each query to it. */
struct pairing {
	struct held_batch *batch;
	u64 round_began_at;
	u64 answered_at; /* the time of the latest answer */
	u32 waiting;	 /* queries; counted only while unsure */
	u8 rounds, rests;
	bool is_sure;
	bool is_mid_round; /* some of the waiting queries' round have been answered */
	bool has_more_due; /* by the socket, at the latest answer */
	bool overlaps;
};

/* For parsers. */

static inline struct pairing pairing_after(enum join join)
{
	return (struct pairing){ .is_sure = join == JOIN_AT_START };
}

/* An answer has come that fits no waiting query. */
void pairing_note_stray(struct pairing *pairing);

/* The parser has dropped its queries, because it lost its place or is being freed. */
void pairing_reset(struct pairing *pairing);

/* No more answers will come. Call it before aborting the queries that still wait. */
void pairing_close(struct pairing *pairing);

/* For their listener. */

void held_queries_init(struct held_queries *held, struct sink sink);
void pairing_note_opened(const struct query *query);

/* Before each answer is added: whether the socket shows that more is due after it. */
void pairing_note_socket(struct pairing *pairing, bool has_more_due);

/* Sends a query that has ended to the sink, at once or as a copy later. */
void held_queries_add(struct held_queries *held, const struct query *query);

/* Releases what need not or cannot wait any longer, given that all before @horizon is known. */
void held_queries_tick(struct held_queries *held, u64 horizon);
