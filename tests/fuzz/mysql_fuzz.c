// SPDX-License-Identifier: MIT
/* Each query is announced once and closed once, and a complete one has a status. */
#include "pieces.h"
#include "proto/mysql/mysql.h"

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
	assert((query->operation.outcome == OUTCOME_COMPLETE) == (query->status[0] != '\0'));
	assert(!query->has_rows || streq(query->status, QUERY_OK));
	free(query->note);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (int reveals = 0; reveals < 2; reveals++) {
		struct query_listener listener = { on_opened, on_closed, on_closed, reveals };

		feed_pieces(&mysql_protocol, &listener, data, size);
		assert(listener.compressed <= 1);
	}
	return 0;
}
