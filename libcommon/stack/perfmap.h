/* SPDX-License-Identifier: MIT */
/* The names that a JIT writes to /tmp/perf-PID.map. All zeroes is one that was never read. */
#pragma once

#include "stack/table.h"

struct perf_map {
	struct table names;
	u64 checked_at;
	u64 size, changed_at; /* of the file, when it was read */
};

/* Reads the file again, at most once a second, if it has changed. */
const char *perf_map_find(struct perf_map *map, pid_t pid, u64 address);
void perf_map_free(struct perf_map *map);
