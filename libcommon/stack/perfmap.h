/* SPDX-License-Identifier: MIT */
/* The names that a JIT compiler writes to /tmp/perf-PID.map for its generated code. */
#pragma once

#include "trace/process.h"

/* The name of @address, or NULL. Reads the file again, at most once a second, if it has changed. */
const char *perf_map_find(struct process *process, u64 address);

/* Whether perf_map_find() has found a file that is not empty. */
bool perf_map_exists(struct process *process);
