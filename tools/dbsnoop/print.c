// SPDX-License-Identifier: MIT
/* The columns of a query, and what the shared reporter needs to know about one. */
#include "print.h"

#include "report/perfetto.h"

#define LAYOUT "TIME,PID,ROLE,PEER,STATUS,LATENCY,ROWS,PROTOCOL,STATEMENT"

static const struct column columns[] = {
	{ "role", "ROLE", -6 },
	{ "protocol", "PROTOCOL", -8 },
	{ "statement", "STATEMENT", -20 },
	{ "status", "STATUS", sizeof("aborted") - 1 },
	{ "latency_ns", "LATENCY", 10 },
	{ "queue_ns", "QUEUE", 10 },
	{ "rows", "ROWS", 5 },
	{ "peer", "PEER", -PEER_WIDTH },
	{ "tls", "TLS", -5 },
	{ "outcome", "OUTCOME", -8 },
};

static const struct traffic_type query_traffic = {
	.noun = "query",
	.nouns = "queries",
	.group = { "protocol", "PROTOCOL", -8 },
	.name = { "statement", "STATEMENT", -20 },
	.usual_role = ROLE_CLIENT,
	.ranks_by_time = true,
	.families = { FAMILY_QUERIES, FAMILY_QUERIES_OPEN, FAMILY_QUERIES_FAILED,
		      FAMILY_QUERY_PARTS },
};

int printer_init(struct printer *printer, const char *layout)
{
	*printer = (struct printer){ ROW_TYPE("query", columns, LAYOUT) };
	return row_set_layout(&printer->row, layout ?: LAYOUT);
}

static struct reading describe(void *printer __maybe_unused, const struct operation *operation)
{
	const struct query *query = (const struct query *)operation;
	bool has_failed = *query->status && !streq(query->status, QUERY_OK);

	return (struct reading){
		.role = query->role,
		.group = value_text(query->protocol),
		.name = value_unless_empty(query->statement.data, query->statement.len,
					   query->statement_cut),
		.is_final = true,
		.failure = has_failed ? "error" : NULL,
	};
}

static const struct operation *convert(void *context, const struct waiting_request *waiting)
{
	struct printer *printer = context;

	printer->waiting =
		(struct query){ waiting->operation, &waiting->channel, .role = ROLE_SERVER };
	return &printer->waiting.operation;
}

static struct value value_status(const struct query *query)
{
	return value_unless_empty(query->status, strlen(query->status), false);
}

static struct value value_rows(const struct query *query)
{
	return query->has_rows ? value_uint(query->rows) : value_unknown();
}

/* In text, the status of a query that is not complete is its outcome. */
static void print_row(struct row_type *type, const struct traffic_row *row, u64 end)
{
	const struct operation *operation = row->operation;
	const struct query *query = (const struct query *)operation;
	const struct value outcome = value_text(outcome_name(operation->outcome));
	struct origin origin = operation->origin;
	char peer[PEER_CELL_SIZE];
	const struct value values[ARRAY_SIZE(columns)] = {
		value_text(role_name(query->role)),
		row->reading.group,
		row->reading.name,
		output.json || operation->outcome == OUTCOME_COMPLETE ? value_status(query) :
									outcome,
		operation_elapsed(operation, end),
		row->reading.queue,
		value_rows(query),
		channel_peer_cell(query->channel, peer),
		query->channel->hides_tls ? value_unknown() : value_bool(query->channel->tls),
		outcome,
	};

	origin.time = end ?: clock_now();
	row_event(type, &origin, values, &row->stack);
}

static void print(void *context, const struct traffic_row *row)
{
	print_row(&((struct printer *)context)->row, row, row->operation->end);
}

static void print_open(void *context, const struct traffic_row *row)
{
	/* As columns[], without the fields that only an answer gives. */
	static const struct column fields[ARRAY_SIZE(columns)] = {
		{ "role" }, { "protocol" }, { "statement" }, {}, { "age_ns" }, { "queue_ns" },
		{},	    { "peer" },	    { "tls" },	     {}
	};
	struct row_type json = ROW_TYPE("open_query", fields, NULL);

	print_row(output.json ? &json : &((struct printer *)context)->row, row, row->now);
}

static void add_slice(void *printer __maybe_unused, const struct traffic_row *row)
{
	const struct query *query = (const struct query *)row->operation;
	const struct value details[] = {
		value_named("role", value_text(role_name(query->role))),
		value_named("protocol", row->reading.group),
		value_named("status", value_status(query)),
		value_named("rows", value_rows(query)),
		value_named("peer", channel_peer(query->channel)),
	};

	perfetto_add(row->operation, (struct value[2]){ row->reading.name },
		     value_dict(details, ARRAY_SIZE(details)));
}

const struct presenter query_presenter = {
	.type = &query_traffic,
	.describe = describe,
	.convert = convert,
	.print = print,
	.print_open = print_open,
	.add_slice = add_slice,
};
