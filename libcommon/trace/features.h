/* SPDX-License-Identifier: MIT */
/*
 * What this kernel can do, found by trying it once. PROBEKIT_DISABLE, a list of the names that
 * --check prints, makes features count as missing, so that the fallbacks can be tested anywhere.
 */
#pragma once

#include "util/buf.h"

enum feature {
	FEATURE_BTF,
	FEATURE_UPROBE_MULTI,
	FEATURE_LONG_NOP,
	FEATURE_SOCKET_TRACEPOINTS,
	FEATURE_ARRIVAL_TIMES,
	FEATURE_COUNT,
};

bool feature_present(enum feature feature);

/* Fails, naming what is missing, if tracing cannot work at all. */
int features_require(void);

/* What to do when perf_event_open() fails with the negative errno @err. */
const char *perf_event_remedy(int err);

/* Describes each feature and privilege, and what is lost without it. */
void features_report(struct buf *out);
