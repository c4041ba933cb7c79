/* SPDX-License-Identifier: MIT */
/* Warns, once, when tracing takes a large share of the target's CPU time. */
#pragma once

#include "trace/session.h"

/* Adds the consumer that does so. @remedy names the tool's cheaper options. */
void overhead_watch(struct session *session, const char *remedy);
