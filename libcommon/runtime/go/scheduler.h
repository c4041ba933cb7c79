/* SPDX-License-Identifier: MIT */
/* The places in Go's scheduler at which bpf/sched/goroutines.bpf.c runs. */
#pragma once

#include "trace/process.h"
#include "trace/site.h"

/* For a producer's pick(). Adds nothing unless @binary is Go whose scheduler is known. */
int go_scheduler_pick(struct producer *producer, struct binary *binary);

/* Whether the process is Go whose scheduler is not known. */
bool go_scheduler_is_unknown(const struct process *process);
