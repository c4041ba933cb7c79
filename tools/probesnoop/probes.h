/* SPDX-License-Identifier: MIT */
/* The producer of hits: the user-space half of bpf/probesnoop/probesnoop.bpf.c. */
#pragma once

#include "aggregate.h"
#include "runtime/stacks.h"

/* Without @aggregate it prints each hit, with its stack if @stacks is not NULL. */
struct probes *probes_new(struct session *session, struct aggregate *aggregate,
			  struct stacks *stacks);

int probes_check_found(void *context);
