/* SPDX-License-Identifier: MIT */
/* What goroutines.bpf.c and user space agree on. */
#pragma once

#include "bpf/net/stream.h"
#include "bpf/sched/part.h"

/* The role of a site, and the kind of its records. */
enum goroutine_change {
	GOROUTINE_RUNS,	     /* on the record's thread */
	GOROUTINE_PARKS,     /* until something wakes it */
	GOROUTINE_YIELDS,    /* it stays ready, and waits for a P */
	GOROUTINE_SUSPENDED, /* by the collector, which scans its stack */
	GOROUTINE_EXITS,
	GOROUTINE_READY,   /* it is woken or created, by whatever the record's thread runs */
	GOROUTINE_ASSISTS, /* it does the collector's work, to pay for an allocation */
	GOROUTINE_ASSISTED,
};

struct goroutine_event {
	struct record record;
	__u64 goroutine; /* the address of its runtime.g; not for the end of an assist */

	/* Of one that parks. */
	__u8 part;
	__u8 awaits_channel;
	struct peer_address peer; /* only for a call */
};
