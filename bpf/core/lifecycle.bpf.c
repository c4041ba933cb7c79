// SPDX-License-Identifier: MIT
/* Keeps the sets of processes true across fork, exec and exit, and tells the tool. */
#include "bpf/include/common.bpf.h"

#define SIGNAL_GROUP_EXIT 4

const volatile bool follows_forks;
const volatile bool watches_all; /* any process may come to be chosen */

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
	if (!follows_forks || !is_member(set, parent)) {
		remove_member(set, child);
		return 0;
	}
	if (!add_member(set, child))
		count(COUNTER_CHANGES_LOST);
	return 1;
}

/* So that the child's first samples have its interpreter's frames, however busy the tool is. */
static __always_inline void inherit_interpreter(__u32 parent, __u32 child)
{
	const struct interpreter *interpreter = bpf_map_lookup_elem(&interpreters, &parent);

	if (interpreter)
		bpf_map_update_elem(&interpreters, &child, interpreter, BPF_ANY);
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *ctx)
{
	__u32 parent = visible_pid(ctx->args[0]), child = visible_pid(ctx->args[1]);

	if (child && child != parent &&
	    inherit(SET_TREE, parent, child) + inherit(SET_CHOSEN, parent, child) +
		    inherit(SET_MAPPER, parent, child)) {
		inherit_interpreter(parent, child);
		report_change(CHANGE_FORK, child, parent);
	}
	return 0;
}

static __always_inline bool is_of_interest(__u32 pid)
{
	return pid && (watches_all || is_member(SET_TREE, pid) || is_member(SET_CHOSEN, pid));
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *ctx)
{
	__u32 pid = visible_pid(ctx->args[0]);
	bool kept_tid = (__u32)ctx->args[1] == host_tid();

	if (remove_member(SET_MAPPER, pid) || is_of_interest(pid))
		report_change(kept_tid ? CHANGE_EXEC : CHANGE_THREAD_EXEC, pid, 0);
	return 0;
}

static __always_inline int on_thread_exit(__u64 task, void *signal)
{
	__u32 pid;

	if (task != leader_of(task) ||
	    kernel_field(__u32, signal, env.tasks.flags_at) & SIGNAL_GROUP_EXIT ||
	    kernel_field(void *, signal, env.tasks.exec_task_at))
		return 0;
	pid = visible_pid(task);
	if (is_member(SET_CHOSEN, pid))
		report_change(CHANGE_MAIN_EXIT, pid, 0);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(struct bpf_raw_tracepoint_args *ctx)
{
	void *signal = kernel_field(void *, ctx->args[0], env.tasks.signal_at);
	__u32 pid;

	if (kernel_field(int, signal, env.tasks.live_at))
		return on_thread_exit(ctx->args[0], signal);
	pid = visible_pid(ctx->args[0]);
	if (remove_member(SET_TREE, pid) + remove_member(SET_CHOSEN, pid) +
	    remove_member(SET_MAPPER, pid))
		report_change(CHANGE_EXIT, pid, 0);
	return 0;
}

static __always_inline int on_new_traits(__u64 task)
{
	__u32 pid = visible_pid(task);

	if (is_of_interest(pid) && task == leader_of(task))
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
