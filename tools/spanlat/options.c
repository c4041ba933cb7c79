// SPDX-License-Identifier: MIT
/* spanlat's options, and the checks of how they combine. */
#include "options.h"

#include "bpf/spanlat/spanlat.h"
#include "cause/why.h"
#include "report/output.h"
#include "runtime/stacks.h"
#include "trace/counters.h"

#define ROWS_MAX 1000
#define HISTOGRAM_ROWS 10
#define TABLE_ROWS 20

struct options options;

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

const struct opt option_table[] = {
	{ 0, "start", "PATTERN", "The probes that begin a span", OPT_STRINGS(&starts) },
	{ 0, "end", "PATTERN", "The probes that end it", OPT_STRINGS(&ends) },
	{ 0, "function", "SYMBOL", "Time each call of a function instead",
	  OPT_STRINGS(&options.functions) },
	OPT_WHY(&options.why),
	{ 'e', "counters", "NAME[,NAME...]", "Also count these in each span",
	  .parse = opt_counters },
	{ 0, "id", "ARG", "Pair the ends by this argument, not by thread", .parse = opt_id },
	{ 0, "by", "ARG", "A table of this argument's values, by total time",
	  OPT_ARG(&options.by) },
	{ 0, "hist", NULL, "Print histograms also with --by or --why",
	  OPT_FLAG(&options.wants_histograms) },
	{ 'a', "args", "ARG[,ARG...]", "Print these with each span that --slower prints",
	  OPT_LIST(&args) },
	OPT_STACK(&options.wants_stacks),
	{ 0, "direct", NULL, "Have the SDK count its spans inside the process, with no trap",
	  OPT_FLAG(&options.is_direct) },
	{ 0, "rows", "N", "Rows of a histogram (default 10), or of the table (20)",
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
	return 0;
}

/* A span's record has only the arguments, and --why needs its value of --by. */
static int add_by_to_args(void)
{
	const struct arg *by = &options.by;

	if (!arg_is_given(by) ||
	    !(options.why || (!options.args.len && output.slower != SLOWER_UNSET)))
		return 0;
	if (options.args.len == USDT_ARGS_MAX)
		return fail_usage("--why counts --by among the arguments; give at most %d others",
				  USDT_ARGS_MAX - 1);
	options.by_index = options.args.len;
	return vec_push(&options.args, *by);
}

static int check_direct(void)
{
	if (options.why)
		return fail_usage(
			"--why needs each span, and --direct only counts them; leave one out");
	if (starts.len || options.functions.len || counter_count || arg_is_given(&options.by) ||
	    arg_is_given(&options.ids[0]) || args.len || output.slower != SLOWER_UNSET ||
	    output.timeline)
		return fail_usage(
			"--direct only counts the SDK's spans by name; leave it out to see single spans, arguments or counters");
	return 0;
}

static int parse_stems(void)
{
	vec_for_each(name, &options.names) {
		struct pattern pattern;

		/* A name such as a::b::c::d is not a valid pattern, but may name a span. */
		if (pattern_parse(*name, &pattern))
			pattern = (struct pattern){ .text = *name,
						    .name = *name,
						    .nearest.wanted = *name };
		if (vec_push(&options.stems, pattern))
			return -ENOMEM;
	}
	return 0;
}

int options_finish(const strings_t *operands)
{
	int err = check_names(operands);

	options.names = *operands;
	options.prints_statistics = !options.why || output.json || options.wants_histograms ||
				    options.scale == SCALE_LOG2 || counter_count;
	options.wants_histograms |= !arg_is_given(&options.by) || options.scale == SCALE_LOG2;
	options.rows = options.rows ?: options.wants_histograms ? HISTOGRAM_ROWS : TABLE_ROWS;
	if (options.wants_stacks && output.slower == SLOWER_UNSET)
		output.slower = 0;
	err = err ?: options.is_direct ? check_direct() : 0;
	err = err ?: patterns_parse(&starts, &options.starts);
	err = err ?: patterns_parse(&ends, &options.ends);
	err = err ?: args_parse(&args, &options.args);
	return err ?: check_args() ?: add_by_to_args() ?: parse_stems();
}
