/* SPDX-License-Identifier: MIT */
/* All that a tool's main() needs: it describes itself, and tool_main() does the rest. */
#pragma once

#include "cli/options.h"
#include "trace/process.h"

struct tool {
	struct manual manual;
	const struct opt *options;
	unsigned int abilities; /* enum ability: which of the shared options it takes */
	bool takes_operands;	/* a binary first, where that applies; then its own */

	/*
	 * Checks the options and operands, and builds the pipeline in @session, last stage first.
	 * Nothing has been looked up yet. It may still change the selection, the settings and the
	 * fields below.
	 */
	int (*configure)(struct tool *tool, struct session *session, const strings_t *operands);

	void *context; /* for the next two */

	/* If set, the run is this call, and nothing is attached. */
	int (*run_untraced)(void *context);

	/*
	 * Fails if what the user asked for has not been found. That ends a run at its start, and
	 * with --wait it explains a silence.
	 */
	int (*check_found)(void *context);

	u64 buffer_size;	/* for events, unless the user says otherwise */
	const char *subject;	/* "Tracing <subject> in ..." */
	const char *why_silent; /* why there may be no events although all was found */
	const char *if_costly;	/* the options that cost the target less */
	const char *if_late;	/* optional: what a late process means for the results */
};

/* Returns the exit status. */
int tool_main(struct tool *tool, int argc, char **argv);
