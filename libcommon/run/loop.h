/* SPDX-License-Identifier: MIT */
/* The one run loop: from the Tracing line to the summary. */
#pragma once

#include "process/command.h"
#include "run/tool.h"

struct loop_settings {
	u64 duration; /* nanoseconds, or 0 */
	u64 interval;
};

extern struct loop_settings loop_settings;
extern const struct opt loop_options[];

/* From here on, a signal ends the run in good order. */
int loop_open(void);

/* @command->pid is 0 if there is none. Returns a failure, or the exit status. */
int loop_run(const struct tool *tool, struct command *command);

void loop_close(void);
