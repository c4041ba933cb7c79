// SPDX-License-Identifier: MIT
/* httpsnoop: the HTTP requests that processes serve and make, with their latency. */
#include "cause/timeline.h"
#include "net/tls.h"
#include "node_connections.h"
#include "probes.h"
#include "process/selection.h"
#include "requests.h"
#include "run/modes.h"
#include "run/tool.h"
#include "traffic/exchanges.h"

enum source {
	SOURCE_AUTO,
	SOURCE_PROBES,
	SOURCE_SOCKET,
	SOURCE_TLS
};

static const char *const source_names[] = { "auto", PROBES_SOURCE, SOCKET_SOURCE, TLS_SOURCE,
					    NULL };

static struct settings settings;
static int source;

struct httpsnoop {
	struct session *session;
	struct timeline *timeline; /* with -g or --why */
};

static const struct opt options[] = {
	{ 's', "server", NULL, "Only the requests that it serves",
	  OPT_FLAG(&settings.traffic.roles.server) },
	{ 'c', "client", NULL, "Only the requests that it makes",
	  OPT_FLAG(&settings.traffic.roles.client) },
	OPT_WHY(&settings.traffic.why),
	{ 0, "hist", NULL, "A histogram of latency per method and route",
	  OPT_FLAG(&settings.traffic.hist) },
	{ 0, "top", NULL, "A live table of routes: rate, errors and latency",
	  OPT_FLAG(&settings.traffic.top) },
	{ 'g', "gc", NULL, "Show GC pauses, and each request's time in them",
	  OPT_FLAG(&settings.traffic.gc) },
	{ 0, "stack", NULL, "With the stack that made each client request",
	  OPT_FLAG(&settings.traffic.stack) },
	{ 'l', "starts", NULL, "Also print a line when a request starts",
	  OPT_FLAG(&settings.starts) },
	{ 0, "connections", NULL, "Also print accepted connections and their ends",
	  OPT_FLAG(&settings.connections) },
	{ 0, "method", "LIST", "Only these methods, such as GET,POST",
	  OPT_LIST(&settings.filter.methods) },
	{ 0, "path", "GLOB", "Only paths that match, such as '/users/*'",
	  OPT_LIST(&settings.filter.paths) },
	{ 0, "status", "LIST", "Only these statuses, such as 404,5xx",
	  OPT_LIST(&settings.filter.statuses) },
	{ 0, "redact", NULL, "Hide the value of every parameter, not only secrets",
	  OPT_FLAG(&settings.redact) },
	{ 0, "reveal", NULL, "Show passwords and tokens, which are hidden by default",
	  OPT_FLAG(&settings.reveal) },
	{ 0, "route", "TEMPLATE", "Group paths as in /users/:name or /static/**",
	  OPT_STRINGS(&settings.routes) },
	{ 0, "header", "NAME", "Show this header of the request, or else the response",
	  OPT_LIST(&settings.headers) },
	{ 0, "columns", "LIST", "The columns of text, such as time,status,ttfb,route",
	  OPT_STRING(&settings.traffic.columns) },
	{ 0, "source", "NAME", "Where to look: auto (the default), usdt, socket or tls",
	  OPT_CHOICE(&source, source_names) },
	{},
};

static bool uses(enum source wanted)
{
	return source == SOURCE_AUTO || source == (int)wanted;
}

static int settle_options(void)
{
	if (settings.redact && settings.reveal)
		return fail_usage("--redact and --reveal contradict each other; give only one");
	if (settings.connections && !settings_want(&settings, ROLE_SERVER))
		return fail_usage("--connections shows those that a server accepts; leave out -c");
	settings.traffic.has_other_rows = settings.starts || settings.connections;
	if (settings.traffic.top && (settings.traffic.has_other_rows || settings.headers.len))
		return fail_usage(
			"--top prints only its table; leave out -l, --connections and --header");
	return modes_settle(&settings.traffic, &request_traffic);
}

static struct sockets *read_streams(struct session *session, struct merge *merge, struct jobs *jobs)
{
	struct stream_reader reader = exchanges_reader(session, merge_listener(merge), jobs);
	struct stream_reader none = { .explains = jobs };

	reader.wants_stacks = settings.traffic.stack;
	return sockets_new(session, uses(SOURCE_SOCKET) ? reader : none,
			   tls_new(session, uses(SOURCE_TLS) ? reader : none));
}

/*
 * sockets, TLS -> HTTP parsers -> merge -> timeline (-g, --why) -> requests
 * probes -----------------------'        |
 * connections ---------------------------'
 */
static int configure(struct tool *tool, struct session *session,
		     const strings_t *operands __maybe_unused)
{
	struct httpsnoop *httpsnoop = tool->context;
	const struct backlog *backlog = NULL;
	struct reporter *reporter;
	struct merge *merge;
	struct jobs *jobs;
	struct sockets *sockets;
	struct sink last, next;
	int err = settle_options() ?: requests_add(session, &settings, &last, &reporter);

	if (err)
		return err;
	httpsnoop->session = session;
	if (uses(SOURCE_SOCKET))
		tool->if_late =
			"plain HTTP does not need probes, and missed TLS gets its own warning";
	jobs = why_jobs(reporter_why(reporter));
	next = last;
	if (settings.traffic.gc || settings.traffic.why) {
		httpsnoop->timeline =
			timeline_new(session, next, settings.traffic.gc, reporter_why(reporter));
		next = (struct sink){ timeline_take, httpsnoop->timeline };
	}
	merge = merge_new(session, &settings, next, jobs);
	if (!merge)
		return fail_memory();
	if (uses(SOURCE_PROBES))
		probes_add(session, &settings, merge, source == SOURCE_PROBES);
	sockets = source == SOURCE_PROBES ? NULL : read_streams(session, merge, jobs);
	if (sockets && settings_want(&settings, ROLE_SERVER))
		backlog = backlog_new(session, sockets, SPEAKS_HTTP, last);
	if (settings.connections)
		(source == SOURCE_PROBES ? node_connections_add : accepts_add)(session, next);
	reporter_watch(reporter, (struct open_source){ merge_each_open, merge }, backlog);
	return 0;
}

static int check_found(void *context)
{
	const struct httpsnoop *httpsnoop = context;

	if (settings.traffic.gc && timeline_check_found(httpsnoop->timeline))
		log_warn("time in GC pauses is unknown: %s", log_reason());
	if (uses(SOURCE_SOCKET) || httpsnoop->session->user_sites)
		return 0;
	return fail(ENOENT, "no %s in %s; leave out --source to read the sockets",
		    source == SOURCE_TLS ? "OpenSSL or Go TLS functions" : "HTTP probes",
		    selection_describe());
}

static struct tool tool = {
	.manual = {
		.name = "httpsnoop",
		.purpose = "show the HTTP requests that processes serve and make, with their latency",
		.usage = "-p PID [OPTION...]\n"
			 "[OPTION...] -- COMMAND [ARG...]\n",
		.examples = "httpsnoop -p 1234\n"
			    "httpsnoop -p 1234 --why -d 10\n"
			    "httpsnoop -p 1234 --slower 100ms\n"
			    "httpsnoop -p 1234 --hist --route /users/:name\n"
			    "httpsnoop -p 1234 --top -g\n"
			    "httpsnoop -p 1234 --status 5xx --redact\n"
			    "httpsnoop --json -- curl -s http://localhost:8080/\n",
	},
	.options = options,
	.abilities = CAN_PRINT_EVENTS | CAN_TIME_EVENTS | CAN_READ_STRINGS | CAN_REPORT_INTERVALS |
		     CAN_WRITE_ROWS | CAN_ATTACH_PROBES,
	.configure = configure,
	.buffer_size = 8 << 20,
	.subject = "HTTP requests",
	.check_found = check_found,
	.if_costly = "leave out --why, --stack and --gc, give --source socket if only clear traffic matters, or trace fewer processes",
	.why_silent = "no request that can be read began during the run; one that began earlier shows only at an HTTP/1 server that has not begun to answer",
};

int main(int argc, char **argv)
{
	struct httpsnoop httpsnoop = {};

	tool.context = &httpsnoop;
	return tool_main(&tool, argc, argv);
}
