/* SPDX-License-Identifier: MIT */
/* The *parts* into which a thread's time is divided. All but the first are reasons to wait. */
#pragma once

enum part {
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
