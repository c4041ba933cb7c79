/* SPDX-License-Identifier: MIT */
/*
 * Output that a TLS session has encrypted, but that its socket has not sent. A library that writes
 * to memory takes a whole response at once, however slowly the peer reads it. So the clear text
 * waits here, and reaches its parser as the socket sends it, with the time of that send.
 */
#pragma once

#include "bpf/net/tls.h"
#include "net/stream.h"

/* Memory, for one session and for all. Past either, the oldest output is passed on early. */
#define UNSENT_SESSION_MAX (1 << 20)
#define UNSENT_TOTAL_MAX (32 << 20)

/* What the queues of all sessions share. */
struct unsent_pool {
	struct streams *streams;
	size_t memory;
};

/* All zeroes is an empty queue. */
struct unsent {
	struct unsent_part *oldest, *newest;
	size_t memory;
	u64 overhead; /* what TLS adds to the call whose records are being added */
	u64 debt;     /* the ciphertext of what was passed on early */
};

void unsent_add(struct unsent_pool *pool, struct unsent *queue, const struct tls_record *written);

/* The socket sent @len bytes at @time. */
void unsent_release(struct unsent_pool *pool, struct unsent *queue, u64 len, u64 time);

/* Passes all on, with the times at which it was written. */
void unsent_flush(struct unsent_pool *pool, struct unsent *queue);
void unsent_discard(struct unsent_pool *pool, struct unsent *queue);

/* Passes @record and its @data to @streams, which want the two side by side. */
void streams_take_apart(struct streams *streams, const struct stream_record *record,
			const void *data);
