/* SPDX-License-Identifier: MIT */
/* The producer of spans: the user-space half of bpf/spanlat/spanlat.bpf.c. */
#pragma once

#include "trace/counters.h"
#include "why.h"

/* @why is NULL without --why, and @counters without -e. Returns NULL if memory runs out. */
struct spans *spans_new(struct session *session, struct report *report, struct span_why *why,
			struct counters *counters);

int spans_check_found(void *context);
