// SPDX-License-Identifier: MIT
/*
 * Keeps the sets of processes true across fork, exec and exit, and tells the tool.
 *
 * This is the one program that every tool needs and that reads kernel structures. libbpf would
 * relocate it against its own copy of the kernel's BTF, which takes 12 MB and most of the start-up
 * time. So it is loaded as a light skeleton, which has the kernel do that, and it hands the few
 * offsets that uprobe programs need to the tool. It must have no global variables: the code that
 * bpftool generates for them does not match Debian 12's libbpf.
 */
#include "session.bpf.h"

#include <bpf/bpf_core_read.h>

#define SIGNAL_GROUP_EXIT 4

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

typedef struct {
	int counter;
} atomic_t;

struct signal_struct {
	atomic_t live;
	unsigned int flags;
	struct task_struct *group_exec_task;
};

struct task_struct {
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
};

#pragma clang attribute pop

/* Run once, in the tool's own context. */
SEC("syscall")
int describe_view(void *ctx)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct state *shared = get_state();
	struct pid_view *view;
	__u32 upid_at;

	if (!shared)
		return 0;
	view = &shared->pids;
	view->level = BPF_CORE_READ(pid, level);
	upid_at =
		bpf_core_field_offset(pid->numbers) + view->level * bpf_core_type_size(struct upid);
	view->group_leader_at = bpf_core_field_offset(task->group_leader);
	view->thread_pid_at = bpf_core_field_offset(task->thread_pid);
	view->level_at = bpf_core_field_offset(pid->level);
	view->number_at = upid_at + bpf_core_field_offset(struct upid, nr);
	view->namespace_at = upid_at + bpf_core_field_offset(struct upid, ns);
	view->namespace = kernel_field(__u64, pid, view->namespace_at);
	return 0;
}

static __noinline __u32 pid_of(__u64 task)
{
	const struct state *shared = get_state();

	return shared ? visible_pid(&shared->pids, (void *)task) : 0;
}

static __noinline bool remove_member(enum process_set set, __u32 pid)
{
	struct state *shared = get_state();
	__u32 key = set | pid;

	if (!shared || !is_member(set, pid) || bpf_map_delete_elem(&members, &key))
		return false;
	__sync_fetch_and_add(&shared->removals, 1);
	return true;
}

/* Also clears what an earlier owner of the child's PID may have left. */
static __noinline int inherit(enum process_set set, __u32 parent, __u32 child)
{
	const struct state *shared = get_state();

	if (!shared || !shared->follows_forks || !is_member(set, parent)) {
		remove_member(set, child);
		return 0;
	}
	if (!add_member(set, child))
		count(COUNTER_CHANGES_LOST);
	return 1;
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *ctx)
{
	__u32 parent = pid_of(ctx->args[0]), child = pid_of(ctx->args[1]);

	if (child && child != parent &&
	    inherit(SET_TREE, parent, child) + inherit(SET_CHOSEN, parent, child) +
		    inherit(SET_MAPPER, parent, child))
		report_change(CHANGE_FORK, child, parent);
	return 0;
}

static __always_inline bool is_of_interest(__u32 pid)
{
	const struct state *shared = get_state();

	return pid && shared &&
	       (shared->watches_all || is_member(SET_TREE, pid) || is_member(SET_CHOSEN, pid));
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *ctx)
{
	__u32 pid = pid_of(ctx->args[0]);
	bool kept_tid = (__u32)ctx->args[1] == (__u32)bpf_get_current_pid_tgid();

	if (remove_member(SET_MAPPER, pid) || is_of_interest(pid))
		report_change(kept_tid ? CHANGE_EXEC : CHANGE_THREAD_EXEC, pid, 0);
	return 0;
}

static __always_inline int on_thread_exit(struct task_struct *task)
{
	__u32 pid;

	if (task != BPF_CORE_READ(task, group_leader) ||
	    BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT ||
	    BPF_CORE_READ(task, signal, group_exec_task))
		return 0;
	pid = pid_of((__u64)task);
	if (is_member(SET_CHOSEN, pid))
		report_change(CHANGE_MAIN_EXIT, pid, 0);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = (void *)ctx->args[0];
	__u32 pid;

	if (BPF_CORE_READ(task, signal, live.counter))
		return on_thread_exit(task);
	pid = pid_of(ctx->args[0]);
	if (remove_member(SET_TREE, pid) + remove_member(SET_CHOSEN, pid) +
	    remove_member(SET_MAPPER, pid))
		report_change(CHANGE_EXIT, pid, 0);
	return 0;
}

static __always_inline int on_new_traits(__u64 task)
{
	__u32 pid = pid_of(task);

	if (is_of_interest(pid) &&
	    task == (__u64)BPF_CORE_READ((struct task_struct *)task, group_leader))
		report_change(CHANGE_TRAITS, pid, 0);
	return 0;
}

SEC("raw_tp/task_rename")
int on_rename(struct bpf_raw_tracepoint_args *ctx)
{
	return on_new_traits(ctx->args[0]);
}

SEC("raw_tp/cgroup_attach_task")
int on_cgroup_move(struct bpf_raw_tracepoint_args *ctx)
{
	return on_new_traits(ctx->args[2]);
}
