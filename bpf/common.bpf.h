/* SPDX-License-Identifier: MIT */
/* What every source's program does: ask whether the running process is traced, and send records. */
#pragma once

#include "session.bpf.h"

const volatile struct env env SEC(".rodata.env");

/* For a tool in a PID namespace. */
__verified_once int visible_id(int of_process)
{
	void *task = (void *)bpf_get_current_task();

	if (of_process)
		task = kernel_field(void *, task, env.pids.group_leader_at);
	return visible_tid(&env.pids, task);
}

/* For a program that has called bpf_get_current_pid_tgid() already. */
static __always_inline __u32 pid_seen(__u64 pid_tgid)
{
	return env.pids.level ? (__u32)visible_id(true) : pid_tgid >> 32;
}

static __always_inline __u32 current_pid(void)
{
	return pid_seen(bpf_get_current_pid_tgid());
}

static __always_inline __u32 current_tid(void)
{
	return env.pids.level ? (__u32)visible_id(false) : (__u32)bpf_get_current_pid_tgid();
}

static __always_inline bool is_live(void)
{
	const struct state *shared = get_state();

	return shared && shared->live;
}

static __always_inline bool is_chosen(__u32 pid)
{
	return env.needs_chosen ? is_member(SET_CHOSEN, pid) : pid && pid != env.own_pid;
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

static __always_inline void record_init(struct record *record, __u16 kind, __u32 site, __u64 time)
{
	record->origin.time = time;
	record->origin.pid = current_pid();
	record->origin.tid = current_tid();
	bpf_get_current_comm(record->origin.comm, sizeof(record->origin.comm));
	record->site = site;
	record->source = env.source;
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

/* Sends @size bytes that start with a struct record, or counts them as lost. */
static __always_inline bool record_send(void *record, __u32 size)
{
	if (!bpf_ringbuf_output(&events, record, size, wakeup_flags()))
		return true;
	count(COUNTER_LOST);
	return false;
}
