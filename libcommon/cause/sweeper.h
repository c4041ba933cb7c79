/* SPDX-License-Identifier: MIT */
/* The thread that runs the sweeps of bpf/sched/waits.bpf.c on time. */
#pragma once

#include <bpf/libbpf.h>
#include <pthread.h>

#include "util/vec.h"

struct swept_process {
	pid_t pid;
	int link; /* of its iterator, or -1 until its first sweep */
};

struct sweeper {
	struct waits_bpf *bpf;
	u64 period; /* in nanoseconds */

	/* Results, to be read after sweeper_stop(). */
	u64 sweeps, periods;
	int error; /* of the last process that could not be swept */

	/* Private. */
	pthread_t thread;
	pthread_mutex_t lock; /* of the next two */
	VEC(struct swept_process) processes;
	bool is_running;
	pthread_cond_t stopped;
};

/* Adding a process twice does nothing. */
void sweeper_add(struct sweeper *sweeper, pid_t pid);
void sweeper_remove(struct sweeper *sweeper, pid_t pid);

/* Runs sweep 0, whose records it consumes from @ring, and then starts the thread. */
int sweeper_start(struct sweeper *sweeper, struct ring_buffer *ring);
void sweeper_stop(struct sweeper *sweeper);
void sweeper_free(struct sweeper *sweeper);
