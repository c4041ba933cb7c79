// SPDX-License-Identifier: MIT
/* probesnoop: print, count or measure the hits of any USDT probe. */
#include "options.h"
#include "probes.h"
#include "run/tool.h"

/* The producer prints each hit itself, unless hits are aggregated. */
static int configure(struct tool *tool, struct session *session, const strings_t *operands)
{
	struct aggregate *aggregate = NULL;
	int err = options_finish(operands);

	if (err)
		return err;
	if (options.setup.mode == MODE_PRINT)
		tool->buffer_size = 16 << 20;
	else
		aggregate = aggregate_new(session);
	tool->context =
		probes_new(session, aggregate, options.wants_stacks ? stacks_keep(session) : NULL);
	return 0;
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
	.options = option_table,
	.abilities = CAN_PRINT_EVENTS | CAN_READ_STRINGS | CAN_REPORT_INTERVALS | CAN_WRITE_ROWS | CAN_ATTACH_PROBES,
	.takes_operands = true,
	.configure = configure,
	.subject = "probes",
	.check_found = probes_check_found,
	.if_costly = "name fewer probes, leave out --stack, or keep the run short with -d",
	.why_silent = "the program did not reach them, or no hit passed the filters; probelist --hits shows which do fire",
};

int main(int argc, char **argv)
{
	return tool_main(&probesnoop, argc, argv);
}
