// SPDX-License-Identifier: MIT
/* spanlat: how long a span takes. */
#include "direct.h"
#include "functions.h"
#include "options.h"
#include "probes.h"
#include "report/output.h"
#include "run/tool.h"
#include "bpf/spanlat/spanlat.h"
#include "spans.h"
#include "stack/stack.h"
#include "trace/counters.h"

#define ROWS_MAX 1000

struct options options = { .rows = 10 };

static bool is_direct;
static strings_t starts, ends, args;
static const char *const scales[] = { [SCALE_LINEAR] = "linear", [SCALE_LOG2] = "log2", NULL };

/* The two probes may have it in different places: --id start.arg2 --id end.arg0. */
static int opt_id(const struct opt *opt __maybe_unused, const char *text)
{
	struct arg id;
	int err = arg_parse(text, &id);

	if (!err && (id.type == ARG_STR || id.type == ARG_FLOAT))
		return fail_usage("an id must be an integer or a pointer; write it like arg0");
	if (id.end != ARG_AT_END)
		options.ids[0] = id;
	if (id.end != ARG_AT_START)
		options.ids[1] = id;
	return err;
}

static const struct opt table[] = {
	{ 0, "start", "PATTERN", "The probes that begin a span", OPT_STRINGS(&starts) },
	{ 0, "end", "PATTERN", "The probes that end it", OPT_STRINGS(&ends) },
	{ 0, "function", "SYMBOL", "Time each call of a function instead",
	  OPT_STRINGS(&options.functions) },
	{ 'e', "counters", "NAME[,NAME...]", "Also count these in each span",
	  .parse = opt_counters },
	{ 0, "id", "ARG", "Pair the ends by this argument, not by thread", .parse = opt_id },
	{ 0, "by", "ARG", "A histogram for each value of this argument", OPT_ARG(&options.by) },
	{ 'a', "args", "ARG[,ARG...]", "Print these with each span that --slower prints",
	  OPT_LIST(&args) },
	OPT_STACK,
	{ 0, "direct", NULL, "Have the SDK count its spans inside the process, with no trap",
	  OPT_FLAG(&is_direct) },
	{ 0, "rows", "N", "Rows from the minimum to p99 (default 10)",
	  OPT_UINT(&options.rows, 1, ROWS_MAX) },
	{ 0, "scale", "linear|log2", "The rows' steps (default linear)",
	  OPT_CHOICE(&options.scale, scales) },
	{},
};

static int check_names(const strings_t *names)
{
	if (names->len > SPAN_NAMES_MAX || options.functions.len > SPAN_NAMES_MAX)
		return fail_usage("over %d names are given; use wildcards", SPAN_NAMES_MAX);
	vec_for_each(name, names) {
		if (!**name || strlen(*name) > SPAN_NAME_MAX)
			return fail_usage(
				"a name is empty or over %d bytes long; shorten it, and end it with *",
				SPAN_NAME_MAX);
	}
	if (options.functions.len && (names->len || starts.len || arg_is_given(&options.ids[0])))
		return fail_usage(
			"--function does not go with names, --start or --id; leave those out");
	if (!starts.len != !ends.len)
		return fail_usage("--start and --end go together; give both");
	if (starts.len && names->len > 1)
		return fail_usage("--start and --end describe one span; give it at most one name");
	return 0;
}

static int check_args(void)
{
	if (arg_is_given(&options.ids[0]) != arg_is_given(&options.ids[1]))
		return fail_usage(
			"--id is given for one end only; write it like arg0, or give start.arg1 and end.arg0");
	if (options.args.len && output.slower == SLOWER_UNSET && !output.timeline)
		return fail_usage(
			"--args are printed with each slow span; add --slower TIME, or --slower 0 for all");
	if (output.max_events && output.slower == SLOWER_UNSET)
		return fail_usage(
			"--max-events counts printed spans; add --slower TIME, or use --duration");
	if (arg_is_given(&options.by) && !options.args.len && output.slower != SLOWER_UNSET)
		return vec_push(&options.args, options.by);
	return 0;
}

static struct tool spanlat;

static int configure_direct(void)
{
	static struct source *const sources[] = { &direct_source, NULL };

	if (starts.len || options.functions.len || counters_count() || arg_is_given(&options.by) ||
	    arg_is_given(&options.ids[0]) || args.len || output.slower != SLOWER_UNSET ||
	    output.timeline)
		return fail_usage(
			"--direct only counts the SDK's spans by name; leave it out to see single spans, arguments or counters");
	spanlat.sources = sources;
	spanlat.check_found = direct_check_found;
	return 0;
}

static int configure(const strings_t *operands)
{
	int err = check_names(operands);

	options.names = *operands;
	if (stack_settings.is_wanted && output.slower == SLOWER_UNSET)
		output.slower = 0;
	if (options.functions.len) {
		spanlat.check_found = functions_check_found;
		spanlat.why_silent =
			"no call both began and ended; its callers may have it inlined";
	}
	if (output.slower != SLOWER_UNSET || output.timeline)
		spanlat.buffer_size = 1 << 20;
	err = err ?: is_direct ? configure_direct() : 0;
	err = err ?: patterns_parse(&starts, &options.starts);
	err = err ?: patterns_parse(&ends, &options.ends);
	err = err ?: args_parse(&args, &options.args);
	return err ?: check_args() ?: probes_configure();
}

static struct tool spanlat = {
	.manual = {
		.name = "spanlat",
		.purpose = "how long a span takes",
		.usage = "-p PID [NAME...]\n"
			 "BINARY [NAME...]\n"
			 "-p PID --start PATTERN --end PATTERN [--id ARG] [NAME]\n"
			 "-p PID --function SYMBOL",
		.print_more = counters_print_help,
		.examples = "spanlat -p 4242 matmul\n"
			    "spanlat -p 4242 postgresql:query --by arg0:str -i 5\n"
			    "spanlat -p 4242 'db_*' --slower 10ms -e task-clock,page-faults\n"
			    "spanlat -p 4242 --function 'Cache::lookup'",
	},
	.options = table,
	.abilities = CAN_PRINT_EVENTS | CAN_TIME_EVENTS | CAN_READ_STRINGS | CAN_REPORT_INTERVALS | CAN_WRITE_ROWS | CAN_ATTACH_PROBES,
	.takes_operands = true,
	.configure = configure,
	.sources = (struct source *[]){ &counters_source, &span_source, &stack_source, NULL },
	.subject = "spans",
	.check_found = probes_check_found,
	.why_silent = "no such span both began and ended; run without a name, or see which probes fire with probelist --hits",
};

int main(int argc, char **argv)
{
	return tool_main(&spanlat, argc, argv);
}
