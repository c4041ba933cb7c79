/* SPDX-License-Identifier: MIT */
/* Samples the stacks of the traced threads that are on a CPU, by a timer on each CPU. */
#pragma once

#include "trace/session.h"

/* The session must have an unwinder, whose sink gets the stacks with @is_timed set. */
struct timer *timer_sample(struct session *session, u64 frequency);

/* burst_request() of stack/burst.h, whose stacks also have @is_dense set. @timer may be NULL. */
void timer_burst(struct timer *timer, pid_t tid);
