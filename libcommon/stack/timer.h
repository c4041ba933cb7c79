/* SPDX-License-Identifier: MIT */
/* Samples the stacks of the traced threads that are on a CPU, by a timer on each CPU. */
#pragma once

#include "trace/session.h"

/* The session must have an unwinder, whose sink gets the stacks with @is_timed set. */
void timer_sample(struct session *session, u64 frequency);
