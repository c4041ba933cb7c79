/* SPDX-License-Identifier: MIT */
/* The maps that all programs of a run share. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_helpers.h>

#include "bpf/include/shared.h"

#define __maybe_unused __attribute__((unused))
/*
 * Marks a global function. The verifier walks one of those once, but a static function again for
 * each path to each call, which would dominate start-up. It may take only numbers and pointers to
 * fixed sizes, and the verifier assumes nothing of its result. Being weak stops the compiler from
 * inferring that result and dropping the checks that the verifier needs, as clang 19 does.
 */
#define __verified_once __noinline __weak
#define READ_ONCE(x) (*(const volatile typeof(x) *)&(x))
#define WRITE_ONCE(x, value) (*(volatile typeof(x) *)&(x) = (value))

/*
 * Bounds an offset in a way that the verifier can follow. Without the first barrier the compiler
 * may check a copy, and without the second it may add the offset to a pointer ahead of the check.
 */
static __always_inline bool is_at_most(__u64 *offset, __u64 limit)
{
	barrier_var(*offset);
	if (*offset > limit)
		return false;
	barrier_var(*offset);
	return true;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct state);
} state SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 3 * PROCESSES_MAX);
	__type(key, __u32);
	__type(value, __u8);
} members SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, SITES_MAX);
	__type(key, __u32);
	__type(value, struct site_spec);
} sites SEC(".maps");

/* Sites with low ids are in this array instead, because its lookups are inlined. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, FIRST_SITES);
	__type(key, __u32);
	__type(value, struct site_spec);
} first_sites SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, PROCESSES_MAX);
	__type(key, __u32); /* the PID */
	__type(value, struct interpreter);
} interpreters SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 16); /* the tool sets it */
} events SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, CHANGES_BYTES_MAX);
} changes SEC(".maps");

static __always_inline struct state *get_state(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&state, &zero);
}

__verified_once int count_many(enum counter counter, __u64 amount)
{
	struct state *shared = get_state();
	__u64 index = counter;

	if (shared && is_at_most(&index, COUNTER_COUNT - 1))
		__sync_fetch_and_add(&shared->counters[index], amount);
	return 0;
}

static __always_inline void count(enum counter counter)
{
	count_many(counter, 1);
}

#define kernel_field(type, base, offset)                                                   \
	({                                                                                 \
		type field_;                                                               \
		bpf_probe_read_kernel(&field_, sizeof(field_), (char *)(base) + (offset)); \
		field_;                                                                    \
	})

static __always_inline bool is_member(enum process_set set, __u32 pid)
{
	__u32 key = set | pid;

	return bpf_map_lookup_elem(&members, &key);
}

static __always_inline bool add_member(enum process_set set, __u32 pid)
{
	__u32 key = set | pid;
	__u8 present = 1;

	return !bpf_map_update_elem(&members, &key, &present, BPF_ANY);
}

static __always_inline void report_change(enum change_kind kind, __u32 pid, __u32 parent)
{
	struct change *change = bpf_ringbuf_reserve(&changes, sizeof(*change), 0);

	if (!change) {
		count(COUNTER_CHANGES_LOST);
		return;
	}
	*change = (struct change){ bpf_ktime_get_ns(), kind, pid, parent,
				   bpf_get_smp_processor_id() };
	bpf_ringbuf_submit(change, BPF_RB_FORCE_WAKEUP);
}
