// SPDX-License-Identifier: MIT
/* Checks and completes the options that choose between rows, histograms and the live table. */
#include "run/modes.h"

#include "run/loop.h"
#include "trace/session.h"

/* Queries come in bursts, and each stack takes up to 80 KB of it. */
#define BUFFER_SIZE_WITH_STACK (64 << 20)

int modes_settle(struct traffic_settings *settings, const struct traffic_type *type)
{
	if (settings->top) {
		if (settings->hist || settings->why || output.slower != SLOWER_UNSET ||
		    output.max_events)
			return fail_usage(
				"--top prints only its table; leave out --hist, --why, --slower and --max-events");
		loop_settings.interval = loop_settings.interval ?: NS_PER_SEC;
		output.timestamp = false; /* each table has its time */
	} else {
		settings->hist |= loop_settings.interval && !settings->why;
	}
	if (output.max_events && !traffic_prints_rows(settings))
		return fail_usage(
			"--max-events counts printed %s; add --slower TIME, or use --duration",
			type->nouns);
	if (settings->stack && !traffic_prints_rows(settings))
		return fail_usage("--stack goes with printed %s; %s", type->nouns,
				  settings->top ? "leave out --top" : "add --slower TIME");
	if (settings->stack && !roles_include(settings->roles, ROLE_CLIENT))
		return fail_usage("--stack shows where a client makes its %s; leave out -s",
				  type->nouns);
	if (settings->stack && !trace_settings.buffer_size)
		trace_settings.buffer_size = BUFFER_SIZE_WITH_STACK;
	return 0;
}
