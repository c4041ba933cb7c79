/* SPDX-License-Identifier: MIT */
/* All that a tool's main() needs: it describes itself, and tool_main() does the rest. */
#pragma once

#include "cli/options.h"
#include "trace/module.h"

struct tool {
	struct manual manual;
	const struct opt *options;
	unsigned int abilities; /* enum ability: which of the shared options it takes */
	bool takes_operands;	/* a binary first, where that applies; then its own */

	/*
	 * Checks its options and operands, before anything is looked up. It may still change the
	 * selection, the settings and the three fields below.
	 */
	int (*configure)(const strings_t *operands);

	struct source *const *sources; /* ends with NULL */
	u64 buffer_size;	       /* for events, unless the user says otherwise */
	int (*run_untraced)(void);     /* if set, the run is this call and nothing is attached */

	const char *subject; /* "Tracing <subject> in ..." */

	/*
	 * Fails if what the user asked for has not been found. That ends a run at its start, and
	 * with --wait it explains a silence.
	 */
	int (*check_found)(void);

	/* Why there may be no events although all was found. */
	const char *why_silent;
};

/* Returns the exit status. */
int tool_main(struct tool *tool, int argc, char **argv);

/* Whether a process has a site of @source with that tag. Known until its forget() is called. */
bool process_has_site(pid_t pid, const struct source *source, u32 tag);
