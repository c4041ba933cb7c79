/* SPDX-License-Identifier: MIT */
/* The producer of spans: the user-space half of bpf/spanlat/spanlat.bpf.c. */
#pragma once

#include "report.h"
#include "trace/counters.h"

/* @counters is NULL without -e. Returns NULL if memory runs out. */
struct spans *spans_new(struct session *session, struct report *report, struct counters *counters);

int spans_check_found(void *context);
