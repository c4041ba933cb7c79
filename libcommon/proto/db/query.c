// SPDX-License-Identifier: MIT
/* Building a query from untrusted text, within its limits. */
#include "proto/db/query.h"

#include <stdlib.h>

struct query *query_new(const char *protocol, enum role role, struct pairing *pairing)
{
	struct query *query = calloc(1, sizeof(*query));

	if (query)
		*query = (struct query){ { &query_type, .outcome = OUTCOME_OPEN, .overlaps = true },
					 .pairing = pairing,
					 .protocol = protocol,
					 .role = role };
	return query;
}

void query_add_text(struct query *query, struct slice text)
{
	query->statement_cut =
		query->statement_cut || !slice_add_within(&query->statement, text, STATEMENT_MAX);
}

void query_set_status(struct query *query, struct slice code)
{
	size_t len = min(code.len, (size_t)QUERY_STATUS_MAX);

	memcpy(query->status, code.data, len);
	query->status[len] = '\0';
}

static bool unshare_query(struct operation *operation)
{
	struct query *copy = (struct query *)operation;
	const struct channel *shared = copy->channel;

	copy->channel = shared ? channel_copy(shared) : NULL;
	copy->owns_channel = true;
	return buf_unshare(&copy->statement) && (copy->channel || !shared);
}

static void release_query(struct operation *operation)
{
	struct query *query = (struct query *)operation;

	if (query->owns_channel)
		free((void *)query->channel);
	buf_free(&query->statement);
}

const struct operation_type query_type = { "db", sizeof(struct query), unshare_query, release_query,
					   .is_explained = true };
