// SPDX-License-Identifier: MIT
/* Each PostgreSQL query is opened once and closed once, and stays within its limits. */
#include "pieces.h"
#include "proto/db/query.h"
#include "proto/postgres/postgres.h"

/* Each query holds a note while it is open, so that a sanitizer checks the pairs. */
static void on_opened(struct query_listener *listener __maybe_unused, void *unused __maybe_unused,
		      struct query *query)
{
	assert(!query->note && query->statement.len <= STATEMENT_MAX);
	query->note = malloc(1);
}

static void on_closed(struct query_listener *listener __maybe_unused, void *unused __maybe_unused,
		      const struct query *query)
{
	assert(query->note);
	assert(query->operation.outcome != OUTCOME_ABORTED ||
	       !(query->status[0] || query->has_rows));
	free(query->note);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct query_listener listener = { on_opened, on_closed, on_closed, size & 1 };

	feed_pieces(&postgres_protocol, &listener, data, size);
	return 0;
}
