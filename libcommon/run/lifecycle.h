/* SPDX-License-Identifier: MIT */
/* The run's own producers, which tell the tracker of changes to processes. */
#pragma once

#include "trace/producer.h"

struct lifecycle {
	struct producer tasks;	/* forks, execs, exits, renames and moves between cgroups */
	struct producer loader; /* libraries that are loaded or unloaded */
};

/* Adds both, and loads the first. */
int lifecycle_start(struct lifecycle *lifecycle, struct session *session);
