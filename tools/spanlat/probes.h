/* SPDX-License-Identifier: MIT */
/*
 * Finds spans among USDT probes. There are three sorts: *named spans*, whose probes carry a name;
 * *pairs*, such as query__start and query__done, whose *stem* is query; and --start with --end.
 */
#pragma once

#include "kinds.h"

struct probes {
	struct kinds *kinds;
	struct map pairs_seen; /* by provider:stem */
	bool has_named_spans;
};

int probes_pick(struct probes *probes, struct binary *binary);
int probes_check_found(struct probes *probes);
