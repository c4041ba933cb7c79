// SPDX-License-Identifier: MIT
/* dbsnoop: the database queries that processes make and serve, with their latency. */
#include "net/tls.h"
#include "report/output.h"
#include "report/row.h"
#include "report/totals.h"
#include "run/tool.h"
#include "traffic/queries.h"

static struct query_settings settings;

static const struct opt options[] = {
	{ 's', "server", NULL, "Only the queries that it serves", OPT_FLAG(&settings.server) },
	{ 'c', "client", NULL, "Only the queries that it makes", OPT_FLAG(&settings.client) },
	{ 0, "protocol", "LIST", "Only these of postgres, mysql and redis",
	  OPT_LIST(&settings.protocols) },
	{ 0, "reveal", NULL, "Show literals, keys and values, but no password",
	  OPT_FLAG(&settings.reveal) },
	{},
};

static const struct column columns[] = {
	{ "role", "ROLE", -6 },
	{ "protocol", "PROTOCOL", -8 },
	{ "statement", "STATEMENT", -20 },
	{ "status", "STATUS", 7 },
	{ "latency_ns", "LATENCY", 10 },
	{ "queue_ns", "QUEUE", 10 },
	{ "rows", "ROWS", 5 },
	{ "peer", "PEER", -21 },
	{ "tls", "TLS", -5 },
	{ "outcome", "OUTCOME", -8 },
};

static void print_query(void *row, const struct operation *operation)
{
	const struct query *query = (const struct query *)operation;
	const struct origin origin = operation_event(operation);
	const struct value values[ARRAY_SIZE(columns)] = {
		value_text(role_name(query->role)),
		value_text(query->protocol),
		value_unless_empty(query->statement.data, query->statement.len,
				   query->statement_cut),
		value_unless_empty(query->status, strlen(query->status), false),
		operation_elapsed(operation, operation->end),
		operation_queued(operation),
		query->has_rows ? value_uint(query->rows) : value_unknown(),
		value_unless_empty(query->channel->peer, strlen(query->channel->peer), false),
		value_bool(query->channel->tls),
		value_text(outcome_name(operation->outcome)),
	};

	totals.events++;
	row_event(row, &origin, values, NULL);
}

static int configure(struct tool *tool __maybe_unused, struct session *session,
		     const strings_t *operands __maybe_unused)
{
	static struct row_type row = ROW_TYPE(
		"query", columns, "TIME,PID,ROLE,PEER,STATUS,LATENCY,ROWS,PROTOCOL,STATEMENT");
	struct queries *queries =
		queries_new(session, &settings, (struct sink){ print_query, &row });
	struct stream_reader reader = {};
	int err = queries ? queries_add_protocols(queries, &reader) : fail_memory();

	if (!err)
		sockets_new(session, reader, tls_new(session, reader));
	return err;
}

static struct tool tool = {
	.manual = {
		.name = "dbsnoop",
		.purpose = "show the database queries that processes make and serve, with their latency",
		.usage = "-p PID [OPTION...]\n"
			 "[OPTION...] -- COMMAND [ARG...]\n",
		.examples = "dbsnoop -p 1234\n"
			    "dbsnoop -p 1234 --protocol redis --reveal\n"
			    "dbsnoop --json -- psql -c 'SELECT 1'\n",
	},
	.options = options,
	.abilities = CAN_PRINT_EVENTS | CAN_TIME_EVENTS | CAN_REPORT_INTERVALS | CAN_WRITE_ROWS |
		     CAN_ATTACH_PROBES,
	.configure = configure,
	.buffer_size = 8 << 20,
	.subject = "database queries",
	.why_silent = "no PostgreSQL, MySQL or Redis query that can be read began during the run",
	.if_late = "queries without TLS do not need probes, and missed TLS gets its own warning",
};

int main(int argc, char **argv)
{
	return tool_main(&tool, argc, argv);
}
