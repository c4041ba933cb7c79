// SPDX-License-Identifier: MIT
/* probesnoop's options, and the checks of how they combine. */
#include "options.h"

#include "filter.h"
#include "report/output.h"
#include "run/loop.h"
#include "runtime/stacks.h"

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

const struct opt option_table[] = {
	{ 'a', "args", "ARG[,ARG...]", "Print these arguments: int,str or arg2:str:arg1",
	  OPT_LIST(&args) },
	{ 0, "filter", "'ARG OP LITERAL'",
	  "Only hits where this holds; OP is one of == != < <= > >= ~", .parse = opt_filter },
	OPT_STACK(&options.wants_stacks),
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
	if (aggregates && (args.len || output.max_events || options.wants_stacks))
		return fail_usage(
			"--args, --stack and --max-events are for printed hits; leave out --%s",
			counts ? "count" : "hist");
	options.setup.mode = counts ? MODE_COUNT : measures ? MODE_HIST : MODE_PRINT;
	options.setup.has_by = arg_is_given(&options.by);
	return 0;
}

int options_finish(const strings_t *operands)
{
	int err;

	if (!operands->len)
		return fail_usage(
			"no probe is named; give a pattern such as 'provider:*', or see what probelist finds");
	err = check_mode() ?: args_parse(&args, &options.args);
	return err ?: patterns_parse(operands, &options.patterns);
}
