// SPDX-License-Identifier: MIT
/* dbsnoop: the database queries that processes make and serve, with their latency. */
#include "cause/timeline.h"
#include "net/tls.h"
#include "print.h"
#include "run/modes.h"
#include "run/tool.h"
#include "traffic/queries.h"

static struct traffic_settings settings;
static struct query_settings wanted;

static const struct opt options[] = {
	{ 's', "server", NULL, "Only the queries that it serves",
	  OPT_FLAG(&settings.roles.server) },
	{ 'c', "client", NULL, "Only the queries that it makes", OPT_FLAG(&settings.roles.client) },
	{ 0, "hist", NULL, "A histogram of latency per statement", OPT_FLAG(&settings.hist) },
	OPT_WHY(&settings.why),
	{ 0, "top", NULL, "A live table of statements, by their total time",
	  OPT_FLAG(&settings.top) },
	{ 0, "stack", NULL, "With the stack that made each query", OPT_FLAG(&settings.stack) },
	{ 0, "protocol", "LIST", "Only these of postgres, mysql and redis",
	  OPT_LIST(&wanted.protocols) },
	{ 0, "reveal", NULL, "Show literals, keys and values, but no password",
	  OPT_FLAG(&wanted.reveal) },
	{ 0, "columns", "LIST", "The columns of text, such as time,queue,statement",
	  OPT_STRING(&settings.columns) },
	{},
};

/* sockets, TLS -> database parsers -> queries -> timeline (with --why) -> reporter */
static int configure(struct tool *tool, struct session *session,
		     const strings_t *operands __maybe_unused)
{
	struct printer *printer = tool->context;
	const struct backlog *backlog = NULL;
	struct stream_reader reader = { .wants_stacks = settings.stack, .explains = settings.why };
	struct reporter *reporter;
	struct queries *queries;
	struct sockets *sockets;
	struct sink last, next;
	struct why *why;
	int err = modes_settle(&settings, query_presenter.type);

	err = err ?: printer_init(printer, settings.top ? NULL : settings.columns);
	err = err ?: reporter_new(session, &settings, &query_presenter, printer, &reporter);
	if (err)
		return err;
	last = (struct sink){ reporter_take, reporter };
	wanted.roles = settings.roles;
	why = reporter_why(reporter);
	next = why ? (struct sink){ timeline_take, timeline_new(session, last, false, why) } : last;
	queries = queries_new(session, &wanted, next, why_jobs(why));
	err = queries ? queries_add_protocols(queries, &reader) : fail_memory();
	if (err)
		return err;
	sockets = sockets_new(session, reader, tls_new(session, reader));
	if (sockets && roles_include(settings.roles, ROLE_SERVER))
		backlog = backlog_new(session, sockets, reader.speaks, last);
	reporter_watch(reporter, (struct open_source){ queries_each_open, queries }, backlog);
	return 0;
}

static struct tool tool = {
	.manual = {
		.name = "dbsnoop",
		.purpose = "show the database queries that processes make and serve, with their latency",
		.usage = "-p PID [OPTION...]\n"
			 "[OPTION...] -- COMMAND [ARG...]\n",
		.examples = "dbsnoop -p 1234\n"
			    "dbsnoop -p 1234 --top\n"
			    "dbsnoop -p 1234 --slower 10ms --stack\n"
			    "dbsnoop -p 1234 --protocol redis --reveal\n"
			    "dbsnoop --json -- psql -c 'SELECT 1'\n",
	},
	.options = options,
	.abilities = CAN_PRINT_EVENTS | CAN_TIME_EVENTS | CAN_REPORT_INTERVALS | CAN_WRITE_ROWS |
		     CAN_ATTACH_PROBES,
	.configure = configure,
	.buffer_size = 8 << 20,
	.subject = "database queries",
	.if_costly = "leave out --why and --stack, trace fewer processes, or keep the run short with -d",
	.why_silent = "no PostgreSQL, MySQL or Redis query that can be read began during the run",
	.if_late = "queries without TLS do not need probes, and missed TLS gets its own warning",
};

int main(int argc, char **argv)
{
	struct printer printer;

	tool.context = &printer;
	return tool_main(&tool, argc, argv);
}
