// SPDX-License-Identifier: MIT
/* Unless it reveals, a statement is a command's name, a "?", or both. */
#include "pieces.h"
#include "proto/db/query.h"
#include "proto/redis/names.h"
#include "proto/redis/redis.h"

/* Each query holds a note while it is open, so that a sanitizer checks the pairs. */
static void on_opened(struct query_listener *listener, void *unused __maybe_unused,
		      struct query *query)
{
	char *name = strndup(buf_str(&query->statement), STATEMENT_MAX);

	assert(name && !query->note && query->statement.len <= STATEMENT_MAX);
	if (ends_with(name, " ?"))
		name[strlen(name) - 2] = '\0';
	assert(listener->reveals || streq(name, "?") || redis_traits(name));
	query->note = name;
}

static void on_closed(struct query_listener *listener __maybe_unused, void *unused __maybe_unused,
		      const struct query *query)
{
	assert(query->note);
	free(query->note);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (int reveals = 0; reveals < 2; reveals++) {
		struct query_listener listener = { on_opened, on_closed, on_closed, reveals };

		feed_pieces(&redis_protocol, &listener, data, size);
	}
	return 0;
}
