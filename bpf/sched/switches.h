/* SPDX-License-Identifier: MIT */
/* What switches.bpf.c and user space agree on. */
#pragma once

#include "bpf/net/stream.h"
#include "bpf/sched/part.h"

#define SWITCHED_THREADS_MAX 16384

/* A time during which a thread was off the CPU. The record's own time is its end. */
struct off_cpu {
	struct record record;
	__u64 left_at;	  /* 0 if that was before the run */
	__u64 woken_at;	  /* 0 if unknown; from then on it waited for a CPU */
	__u32 waker;	  /* the thread that woke it, if that is of the same process */
	__s32 timeout_ms; /* of a poll; negative for none */
	__u8 part;
	__u8 is_poll;		/* it waited as an event loop does, for whatever comes next */
	__u8 is_woken_by_child; /* of a poll: by a child process */
	__u8 is_unsent;		/* the ring was full, so this goes on until the next one ends */

	/* Only for a call that waits on a socket. */
	struct peer_address peer;
};
