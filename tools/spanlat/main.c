// SPDX-License-Identifier: MIT
/* spanlat: how long a span takes. */
#include "direct.h"
#include "options.h"
#include "report/output.h"
#include "run/tool.h"
#include "runtime/stacks.h"
#include "spans.h"
#include "trace/counters.h"

/* Spans are timed by a BPF program, or under --direct by the SDK. Both feed the same report. */
static int configure(struct tool *tool, struct session *session, const strings_t *operands)
{
	int err = options_finish(operands);
	struct stack_sink to_stacks = {};
	struct stacks *stacks = NULL;
	struct span_why *why = NULL;
	struct report *report;

	if (err)
		return err;
	if (options.wants_stacks)
		stacks = options.why ? stacks_new(session, true, &to_stacks) : stacks_keep(session);
	report = report_new(session, stacks);
	if (!report)
		return fail_memory();
	if (options.why)
		why = span_why_new(session, report, to_stacks);
	if (options.is_direct) {
		tool->context = direct_new(session, report);
		tool->check_found = direct_check_found;
		tool->if_costly = "put the spans around more work, or keep the run short with -d";
	} else {
		tool->context = spans_new(session, report, why,
					  counter_count ? counters_new(session) : NULL);
		tool->check_found = spans_check_found;
	}
	if (options.functions.len)
		tool->why_silent = "no call both began and ended; its callers may have it inlined";
	if (output.slower != SLOWER_UNSET || output.timeline || options.why)
		tool->buffer_size = options.why ? 8 << 20 : 1 << 20;
	return tool->context ? 0 : fail_memory();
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
			    "spanlat -p 4242 checkout --why -d 10\n"
			    "spanlat -p 4242 postgresql:query --by arg0:str -i 5\n"
			    "spanlat -p 4242 'db_*' --slower 10ms -e task-clock,page-faults\n"
			    "spanlat -p 4242 --function 'Cache::lookup'",
	},
	.options = option_table,
	.abilities = CAN_PRINT_EVENTS | CAN_TIME_EVENTS | CAN_READ_STRINGS | CAN_REPORT_INTERVALS | CAN_WRITE_ROWS | CAN_ATTACH_PROBES,
	.takes_operands = true,
	.configure = configure,
	.subject = "spans",
	.if_costly = "use --direct for the SDK's spans, time something less frequent, or leave out --why, --stack and -e",
	.why_silent = "no such span both began and ended; run without a name, or see which probes fire with probelist --hits",
};

int main(int argc, char **argv)
{
	return tool_main(&spanlat, argc, argv);
}
