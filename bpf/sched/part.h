/* SPDX-License-Identifier: MIT */
/* The *parts* into which the time of a thread or of an operation is divided. */
#pragma once

enum part {
	PART_QUEUE, /* only of an operation: its input had arrived, but its thread was busy */
	PART_CPU,
	PART_RUNQUEUE, /* ready, but waiting for a CPU or throttled by its cgroup */
	PART_GC,
	PART_CALL, /* for another service or program */
	PART_LOCK,
	PART_DISK,
	PART_SLEEP,
	PART_PEER, /* for its own client */
	PART_OTHER,
	PART_COUNT,
};
