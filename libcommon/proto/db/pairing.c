// SPDX-License-Identifier: MIT
/* Holds back the queries of a connection until it is sure that they got their own answers. */
#include "proto/db/pairing.h"

#include <stdlib.h>

/* The held queries of one connection, in order. */
struct held_batch {
	struct list link;
	struct held_queries *held;
	struct pairing *pairing;
	struct query *first, *last;
	u64 since;
};

/* What does not come from the answer stays known. */
static void send_query(struct held_queries *held, struct query *query, bool is_believed)
{
	if (!is_believed && *query->status) {
		query->operation.outcome = OUTCOME_LOST;
		query->operation.end = 0;
		query->status[0] = '\0';
		query->has_rows = false;
		held->has_lost = true;
	}
	sink_send(&held->sink, &query->operation);
}

static void release(struct pairing *pairing, bool is_believed)
{
	struct held_batch *batch = pairing->batch;

	if (!batch)
		return;
	pairing->batch = NULL;
	for (struct query *query = batch->first, *next; query; query = next) {
		next = query->next;
		send_query(batch->held, query, is_believed);
		batch->held->count--;
		query_free(query);
	}
	list_remove(&batch->link);
	free(batch);
}

static void stop_waiting(struct pairing *pairing)
{
	release(pairing, !pairing->overlaps);
}

static void be_sure(struct pairing *pairing)
{
	release(pairing, true);
	*pairing = (struct pairing){ .is_sure = true };
}

static void check_for_quiet(struct pairing *pairing, u64 now)
{
	if (!pairing->waiting && !pairing->has_more_due && pairing->answered_at &&
	    now >= pairing->answered_at + PAIRING_QUIET)
		be_sure(pairing);
}

void pairing_note_stray(struct pairing *pairing)
{
	/* Without an earlier pair, it may only be the rest of the exchange that we joined in. */
	pairing->overlaps |= pairing->is_sure || pairing->answered_at;
	release(pairing, false);
	*pairing = (struct pairing){ .waiting = pairing->waiting, .overlaps = pairing->overlaps };
}

void pairing_reset(struct pairing *pairing)
{
	stop_waiting(pairing);
	*pairing = (struct pairing){ .overlaps = pairing->overlaps };
}

void pairing_close(struct pairing *pairing)
{
	if (!pairing->waiting && !pairing->has_more_due)
		be_sure(pairing);
}

static void begin_round(struct pairing *pairing, u64 now)
{
	u64 ended_at = pairing->answered_at;
	bool has_rested = ended_at > pairing->round_began_at &&
			  now >= ended_at + (ended_at - pairing->round_began_at);

	pairing->round_began_at = now;
	if (has_rested && ++pairing->rests == PAIRING_RESTS)
		be_sure(pairing);
}

/* That is news only if its query is the last that we know of. */
void pairing_note_socket(struct pairing *pairing, bool has_more_due)
{
	pairing->has_more_due = has_more_due && pairing->waiting == 1;
	if (!pairing->has_more_due)
		return;
	pairing->overlaps = true;
	pairing->rests = 0;
}

void pairing_note_opened(const struct query *query)
{
	struct pairing *pairing = query->pairing;

	check_for_quiet(pairing, query->operation.start);
	if (!pairing->is_sure && !pairing->waiting)
		begin_round(pairing, query->operation.start);
	pairing->overlaps |= pairing->is_mid_round;
	pairing->waiting += !pairing->is_sure;
}

static void note_ended(struct pairing *pairing, const struct query *query)
{
	pairing->waiting -= pairing->waiting > 0;
	pairing->is_mid_round &= pairing->waiting > 0;
	/* It was aborted, or Redis was told not to answer. */
	if (!*query->status)
		return;
	pairing->answered_at = query->operation.end;
	pairing->is_mid_round = pairing->waiting;
	if (!pairing->waiting && !pairing->overlaps && ++pairing->rounds == PAIRING_ROUNDS)
		be_sure(pairing);
}

/* Returns false if memory runs out. */
static bool hold(struct held_queries *held, const struct query *query)
{
	struct query *copy = (struct query *)operation_copy(&query->operation);
	struct held_batch *batch = query->pairing->batch;

	if (!copy)
		return false;
	copy->next = NULL;
	if (batch) {
		batch->last = batch->last->next = copy;
	} else {
		batch = query->pairing->batch = malloc(sizeof(*batch));
		if (!batch) {
			query_free(copy);
			return false;
		}
		*batch = (struct held_batch){
			{},   held, query->pairing,
			copy, copy, query->operation.end ?: query->operation.start
		};
		list_init(&batch->link);
		list_append(&held->batches, &batch->link);
	}
	held->count++;
	return true;
}

void held_queries_init(struct held_queries *held, struct sink sink)
{
	*held = (struct held_queries){ .sink = sink };
	list_init(&held->batches);
}

void held_queries_add(struct held_queries *held, const struct query *query)
{
	struct pairing *pairing = query->pairing;

	if (!pairing->is_sure)
		note_ended(pairing, query);
	if (pairing->is_sure) {
		sink_send(&held->sink, &query->operation);
		return;
	}
	if (held->count == PAIRING_HELD_MAX)
		stop_waiting(list_item(held->batches.next, struct held_batch, link)->pairing);
	if (!hold(held, query)) {
		struct query copy = *query;

		send_query(held, &copy, false);
	}
}

void held_queries_tick(struct held_queries *held, u64 horizon)
{
	for (struct list *link = held->batches.next, *next; link != &held->batches; link = next) {
		const struct held_batch *batch = list_item(link, struct held_batch, link);
		struct pairing *pairing = batch->pairing;
		bool is_overdue = horizon >= batch->since + PAIRING_HOLD_TIME;

		next = link->next;
		check_for_quiet(pairing, horizon);
		if (is_overdue)
			stop_waiting(pairing);
	}
}
