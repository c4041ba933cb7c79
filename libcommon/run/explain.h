/* SPDX-License-Identifier: MIT */
/* Telling the user what is traced, what would be, and why nothing shows. */
#pragma once

#include "run/tool.h"
#include "run/tracker.h"

/* The line that starts with "Tracing", which scripts wait for. */
void explain_start(const struct tool *tool, const struct session *session);

void explain_silence(const struct tool *tool, const struct tracker *tracker);

/* Before a summary in text: a line for each count of trouble that is not 0. */
void explain_totals(const struct tool *tool);

/* Lists the sites that a run would attach to. Needs no privilege to trace. */
int explain_dry_run(const struct tool *tool, struct session *session);
