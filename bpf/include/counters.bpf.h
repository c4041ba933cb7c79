/* SPDX-License-Identifier: MIT */
/* Reading the running thread's counters. A program that does so cannot be sleepable. */
#pragma once

#include "bpf/include/common.bpf.h"
#include "bpf/include/readings.h"

/* A thread's counter n is at its slot * COUNTERS_MAX + n. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(max_entries, COUNTED_THREADS_MAX *COUNTERS_MAX);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} perf_events SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, COUNTED_THREADS_MAX);
	__type(key, __u32);   /* a thread's id */
	__type(value, __u32); /* its slot */
} thread_slots SEC(".maps");

/* Set where the kernel lacks bpf_perf_event_read_value(). All counters are then software ones. */
const volatile bool counts_only SEC(".rodata.counters");

/* Software counters are never multiplexed, so any equal times will do. */
static __always_inline void read_count(struct reading *reading, __u64 index)
{
	reading->count = bpf_perf_event_read(&perf_events, index);
	reading->enabled = reading->running = ~reading->count >> 63;
}

/* A reading that fails has @enabled set to 0. */
static __always_inline void counters_read(struct reading *readings, __u32 count)
{
	__u32 tid = current_tid();
	const __u32 *slot = bpf_map_lookup_elem(&thread_slots, &tid);
	__u64 first = (slot ? *slot : COUNTED_THREADS_MAX) * COUNTERS_MAX;

	for (__u32 i = 0; i < COUNTERS_MAX && i < count; i++) {
		if (counts_only)
			read_count(&readings[i], first + i);
		else
			bpf_perf_event_read_value(&perf_events, first + i, (void *)&readings[i],
						  sizeof(*readings));
	}
}

/* value * enabled / running, in a form that does not overflow for realistic counts. */
static __always_inline __u64 scale(__u64 value, __u64 enabled, __u64 running)
{
	return value * (enabled / running) +
	       (value * (((enabled % running) << 12) / running) >> 12);
}

__verified_once int counter_gain(struct gains *gains, __u32 index, const struct reading *before,
				 const struct reading *after)
{
	__u64 enabled, running, value;

	if (!gains || !before || !after || !before->enabled || after->enabled < before->enabled)
		return false;
	enabled = after->enabled - before->enabled;
	running = after->running - before->running;
	value = after->count - before->count;
	if (enabled && !running)
		return false;
	index %= COUNTERS_MAX;
	gains->known |= 1 << index;
	gains->scaled |= (running < enabled) << index;
	gains->values[index] = running < enabled ? scale(value, enabled, running) : value;
	return true;
}
