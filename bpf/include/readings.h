/* SPDX-License-Identifier: MIT */
/* Readings of a thread's performance counters, shared by BPF programs and user space. */
#pragma once

#include <linux/types.h>

#define COUNTERS_MAX 8
#define COUNTED_THREADS_MAX 8192

/* As bpf_perf_event_read_value() gives it. */
struct reading {
	__u64 count;
	__u64 enabled;
	__u64 running;
};

/* What the counters gained between two readings. The masks have a bit for each. */
struct gains {
	__u64 values[COUNTERS_MAX];
	__u32 known;
	__u32 scaled; /* it shared the hardware with others, and the value is an estimate */
};
