/* SPDX-License-Identifier: MIT */
/* What waits.bpf.c and user space agree on. */
#pragma once

#include "bpf/include/shared.h"
#include "bpf/sched/part.h"

#define WAITERS_MAX 32768

/* What one sweep saw of one *waiter*: a worker that may be waiting. */
struct sighting {
	struct record record;
	struct worker_id id;
	__u64 goroutine_at; /* for a goroutine, the address of its runtime.g */
	__u32 sweep;
	__u32 periods; /* of the sampling, that this sweep stands for */
	__u8 part;
	__u8 has_run;	    /* since the run began */
	__u8 stack_follows; /* as a sample of the same time; otherwise it is as it last was */
};

struct sweeper_times {
	__u64 arrival, run_delay, woken_at;
};

/* Where a Go process keeps its goroutines. */
struct go_layout {
	__u64 all_goroutines;	/* the address of the slice runtime.allgs */
	__u32 id_at;		/* offsets in runtime.g: of goid, */
	__u32 frame_pointer_at; /* and of sched.bp */
};

/* The offsets in runtime.g that are the same in Go 1.18 to 1.26. */
#define GO_STACK_TOP_AT 8
#define GO_SP_AT 56
#define GO_PC_AT 64
#define GO_SELF_AT 72
