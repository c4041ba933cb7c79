/* SPDX-License-Identifier: MIT */
/* What every program does: ask whether the running process is traced, and send records. */
#pragma once

#include "bpf/include/session.bpf.h"

#define FILL_CHECK_BYTES 2048
#define GOLDEN 0x9e3779b97f4a7c15 /* for multiplicative hashing */

const volatile struct env env SEC(".rodata.env");

/*
 * Reads the running task's field directly, which is cheaper than the helpers for its ids and name.
 */
#define current_field(type, offset) \
	(*(const type *)((const char *)bpf_get_current_task_btf() + (offset)))

/* These two are as the host's namespace has them. */
#define host_pid() current_field(__u32, env.tasks.tgid_at)
#define host_tid() current_field(__u32, env.tasks.pid_at)

static __always_inline __u64 leader_of(__u64 task)
{
	return kernel_field(__u64, task, env.tasks.group_leader_at);
}

/*
 * bpf_get_ns_current_pid_tgid() fails for a task in a namespace below the tool's, so walk the
 * task's numbers. 0 means that the tool cannot see the task.
 */
__verified_once __u32 visible_id(__u64 task, int of_process)
{
	void *pid =
		kernel_field(void *, of_process ? leader_of(task) : task, env.tasks.thread_pid_at);

	if (kernel_field(__u32, pid, env.tasks.level_at) < env.tasks.level ||
	    kernel_field(__u64, pid, env.tasks.namespace_at) != env.tasks.namespace)
		return 0;
	return kernel_field(__u32, pid, env.tasks.number_at);
}

#define visible_pid(task) visible_id(task, true)
#define visible_tid(task) visible_id(task, false)

static __always_inline __u32 current_pid(void)
{
	return env.tasks.level ? visible_pid(bpf_get_current_task()) : host_pid();
}

static __always_inline __u32 current_tid(void)
{
	return env.tasks.level ? visible_tid(bpf_get_current_task()) : host_tid();
}

static __always_inline bool is_live(void)
{
	const struct state *shared = get_state();

	return shared && shared->live;
}

/* Counts something that costs the traced process CPU time. */
static __always_inline void count_expense(enum expense kind)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct state *shared = get_state();

	if (shared)
		__sync_fetch_and_add(&shared->expenses[cpu % EXPENSE_CPUS].counts[kind], 1);
}

/* Positive lookups are cached; any removal from a set invalidates them. */
static __always_inline bool is_in_chosen_set(__u32 pid)
{
	struct state *shared = get_state();
	__u64 cached;

	if (!shared)
		return false;
	cached = (READ_ONCE(shared->removals) + 1) * SET_TREE + pid;
	if (shared->chosen[pid % CHOSEN_CACHE_SLOTS] == cached)
		return true;
	if (!is_member(SET_CHOSEN, pid))
		return false;
	shared->chosen[pid % CHOSEN_CACHE_SLOTS] = cached;
	return true;
}

static __always_inline bool is_chosen(__u32 pid)
{
	return env.needs_chosen ? is_in_chosen_set(pid) : pid && pid != env.own_pid;
}

static __always_inline bool is_mapper(__u32 pid)
{
	return !env.needs_mapper || is_member(SET_MAPPER, pid);
}

/* For tracepoints, which run in every process. */
static __always_inline bool is_traced(__u32 pid)
{
	return is_chosen(pid) && is_mapper(pid) && is_live();
}

static __always_inline void name_current(struct origin *origin)
{
	origin->pid = current_pid();
	origin->tid = current_tid();
	__builtin_memcpy((__u64 *)origin->comm, &current_field(__u64, env.tasks.comm_at),
			 sizeof(origin->comm));
}

static __always_inline void record_init(struct record *record, __u16 kind, __u32 site, __u64 time)
{
	record->origin.time = time;
	name_current(&record->origin);
	record->site = site;
	record->consumer = env.consumer;
	record->kind = kind;
}

/* A wake-up costs the traced thread microseconds, so the tool polls, unless the ring is filling. */
static __always_inline __u64 wakeup_flags(void)
{
	struct state *shared = get_state();

	if (!shared || !shared->wants_wakeup ||
	    bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) < env.wake_level)
		return BPF_RB_NO_WAKEUP;
	shared->wants_wakeup = 0;
	return BPF_RB_FORCE_WAKEUP;
}

/*
 * Sends @size bytes that start with a struct record, or counts them as lost. Checking how full the
 * ring is takes a helper call, so it is done at random, once in FILL_CHECK_BYTES on average.
 */
static __always_inline bool record_send(void *record, __u32 size)
{
	__u32 chance = (((struct record *)record)->origin.time * GOLDEN >> 32) % FILL_CHECK_BYTES;

	if (!bpf_ringbuf_output(&events, record, size,
				chance < size ? wakeup_flags() : BPF_RB_NO_WAKEUP))
		return true;
	count(COUNTER_LOST);
	return false;
}
