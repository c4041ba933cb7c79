// SPDX-License-Identifier: MIT
/* httpsnoop: the HTTP requests that processes serve and make, with their latency. */
#include "accepts.h"
#include "probes.h"
#include "process/selection.h"
#include "report/output.h"
#include "requests.h"
#include "run/loop.h"
#include "run/tool.h"
#include "socket.h"
#include "timeline.h"
#include "tls.h"
#include "util/clock.h"

/* After "auto", which is all of them, the names are those of the sources. */
static const char *const source_names[] = { "auto", "usdt", "socket", "tls", NULL };
static struct source *const all_sources[] = { &probes_source, &socket_source, &tls_source };
static int source_choice;

/* It has no events of its own, and reports on those of the others. */
static struct source routes_source = {
	.name = "routes",
	.report = requests_report,
	.stop = requests_free,
};

/* With room for the timeline, pauses, connections and the NULL. */
static struct source *sources[1 + ARRAY_SIZE(all_sources) + 4] = { &routes_source };

static const struct opt options[] = {
	{ 's', "server", NULL, "Only the requests that it serves",
	  OPT_FLAG(&request_settings.server) },
	{ 'c', "client", NULL, "Only the requests that it makes",
	  OPT_FLAG(&request_settings.client) },
	{ 0, "hist", NULL, "A histogram of latency per method and route",
	  OPT_FLAG(&request_settings.hist) },
	{ 0, "top", NULL, "A live table of routes: rate, errors and latency",
	  OPT_FLAG(&request_settings.top) },
	{ 'g', "gc", NULL, "Show GC pauses, and each request's time in them",
	  OPT_FLAG(&request_settings.gc) },
	{ 'l', "starts", NULL, "Also print a line when a request starts",
	  OPT_FLAG(&request_settings.starts) },
	{ 0, "connections", NULL, "Also print accepted connections and their ends",
	  OPT_FLAG(&request_settings.connections) },
	{ 0, "method", "LIST", "Only these methods, such as GET,POST",
	  OPT_LIST(&request_settings.filter.methods) },
	{ 0, "path", "GLOB", "Only paths that match, such as '/users/*'",
	  OPT_LIST(&request_settings.filter.paths) },
	{ 0, "status", "LIST", "Only these statuses, such as 404,5xx",
	  OPT_LIST(&request_settings.filter.statuses) },
	{ 0, "redact", NULL, "Hide the values of queries", OPT_FLAG(&request_settings.redact) },
	{ 0, "route", "TEMPLATE", "Group paths as in /users/:name or /static/**",
	  OPT_STRINGS(&request_settings.routes) },
	{ 0, "header", "NAME", "Show this header of the request, or else the response",
	  OPT_LIST(&request_settings.headers) },
	{ 0, "columns", "LIST", "The columns of text, such as time,status,ttfb,route",
	  OPT_STRING(&request_settings.columns) },
	{ 0, "source", "NAME", "Where to look: auto (the default), usdt, socket or tls",
	  OPT_CHOICE(&source_choice, source_names) },
	{},
};

static bool is_chosen(const struct source *source)
{
	return !source_choice || streq(source->name, source_names[source_choice]);
}

static int configure_top(void)
{
	const struct request_settings *settings = &request_settings;

	if (settings->hist || settings->starts || settings->connections || settings->headers.len ||
	    output.slower != SLOWER_UNSET || output.max_events)
		return fail_usage(
			"--top prints only its table; leave out --hist, -l, --connections, --header, --slower and --max-events");
	loop_settings.interval = loop_settings.interval ?: NS_PER_SEC;
	output.timestamp = false; /* each table has its time */
	return 0;
}

static int configure(const strings_t *operands __maybe_unused)
{
	bool is_usdt = source_choice && is_chosen(&probes_source);
	size_t count = 1;

	array_for_each(source, all_sources) {
		if (is_chosen(*source))
			sources[count++] = *source;
	}
	if (is_usdt)
		probes_stand_alone();
	if (request_settings.connections && !requests_wants(HTTP_SERVER))
		return fail_usage("--connections shows those that a server accepts; leave out -c");
	if (request_settings.connections)
		sources[count++] = is_usdt ? &node_accepts_source : &accepts_source;
	if (request_settings.gc) {
		sources[count++] = &timeline_source;
		sources[count++] = &gc_source;
		timeline_follow_pauses();
	}
	if (request_settings.top)
		return configure_top() ?: requests_configure();
	if (loop_settings.interval)
		request_settings.hist = true;
	return requests_configure();
}

static int check_found(void)
{
	if (request_settings.gc && gc_check_found())
		log_warn("time in GC pauses is unknown: %s", log_reason());
	if (is_chosen(&socket_source) || sites_picked())
		return 0;
	return fail(ENOENT, "no %s in %s; leave out --source to read the sockets",
		    is_chosen(&tls_source) ? "OpenSSL or Go TLS functions" : "HTTP probes",
		    selection_describe());
}

static struct tool httpsnoop = {
	.manual = {
		.name = "httpsnoop",
		.purpose = "show the HTTP requests that processes serve and make, with their latency",
		.usage = "-p PID [OPTION...]\n"
			 "[OPTION...] -- COMMAND [ARG...]\n",
		.examples = "httpsnoop -p 1234\n"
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
	.sources = sources,
	.buffer_size = 8 << 20,
	.subject = "HTTP requests",
	.check_found = check_found,
	.why_silent = "either no requests were made, or they were not HTTP that can be read",
};

int main(int argc, char **argv)
{
	return tool_main(&httpsnoop, argc, argv);
}
