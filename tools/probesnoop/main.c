// SPDX-License-Identifier: MIT
/* probesnoop: print, count or measure the hits of any USDT probe. */
#include "filter.h"
#include "options.h"
#include "probes.h"
#include "report/output.h"
#include "run/loop.h"
#include "run/tool.h"
#include "source.h"
#include "stack/stack.h"

struct options options;

static strings_t args;
static bool counts, measures;

static int opt_filter(const struct opt *opt __maybe_unused, const char *text)
{
	u32 index = options.setup.filter_count++;

	if (index == FILTERS_MAX)
		return fail_usage("there are over %d filters; give fewer", FILTERS_MAX);
	return filter_parse(text, &options.filtered[index], &options.setup.filters[index]);
}

static const struct opt table[] = {
	{ 'a', "args", "ARG[,ARG...]", "Print these arguments: int,str or arg2:str:arg1",
	  OPT_LIST(&args) },
	{ 0, "filter", "'ARG OP LITERAL'",
	  "Only hits where this holds; OP is one of == != < <= > >= ~", .parse = opt_filter },
	OPT_STACK,
	{ 0, "count", NULL, "Count hits instead of printing them", OPT_FLAG(&counts) },
	{ 0, "hist", NULL, "A histogram of --value instead", OPT_FLAG(&measures) },
	{ 0, "value", "ARG", "The integer that --hist measures", OPT_ARG(&options.value) },
	{ 0, "by", "ARG", "A count or histogram for each value of this argument",
	  OPT_ARG(&options.by) },
	{},
};

static int check_mode(void)
{
	bool aggregates = counts || measures;

	if (counts && measures)
		return fail_usage(
			"--count and --hist exclude each other; a histogram has the count too");
	if (measures != arg_is_given(&options.value))
		return fail_usage("--hist and --value go together; give both");
	if (!aggregates &&
	    (arg_is_given(&options.by) || loop_settings.interval || output.timestamp))
		return fail_usage(
			"--by, --interval and --timestamp are for reports; add --count or --hist");
	if (aggregates && (args.len || output.max_events || stack_settings.is_wanted))
		return fail_usage(
			"--args, --stack and --max-events are for printed hits; leave out --%s",
			counts ? "count" : "hist");
	options.setup.mode = counts ? MODE_COUNT : measures ? MODE_HIST : MODE_PRINT;
	options.setup.has_by = arg_is_given(&options.by);
	return 0;
}

static struct tool probesnoop;

static int configure(const strings_t *operands)
{
	int err;

	if (!operands->len)
		return fail_usage(
			"no probe is named; give a pattern such as 'provider:*', or see what probelist finds");
	if (!counts && !measures)
		probesnoop.buffer_size = 16 << 20;
	err = check_mode() ?: args_parse(&args, &options.args);
	return err ?: patterns_parse(operands, &options.patterns);
}

static struct tool probesnoop = {
	.manual = {
		.name = "probesnoop",
		.purpose = "print, count or measure the hits of any USDT probe",
		.usage = "-p PID PATTERN... [-a ARG,...] [--filter EXPR]\n"
			 "-p PID PATTERN... --count [--by ARG]\n"
			 "-p PID PATTERN... --hist --value ARG [--by ARG]\n"
			 "BINARY PATTERN...",
		.examples = "probesnoop -p 4242 postgresql:query-start\n"
			    "probesnoop -p 4242 global:hello_nsec -a int,str\n"
			    "probesnoop -p 4242 ruby:object-create --count --by class\n"
			    "probesnoop -n app 'node*:::' --filter 'url ~ /api/*'",
	},
	.options = table,
	.abilities = CAN_PRINT_EVENTS | CAN_READ_STRINGS | CAN_REPORT_INTERVALS | CAN_WRITE_ROWS | CAN_ATTACH_PROBES,
	.takes_operands = true,
	.configure = configure,
	.sources = (struct source *[]){ &hit_source, &stack_source, NULL },
	.subject = "probes",
	.check_found = probes_check_found,
	.why_silent = "the program did not reach them, or no hit passed the filters; probelist --hits shows which do fire",
};

int main(int argc, char **argv)
{
	return tool_main(&probesnoop, argc, argv);
}
