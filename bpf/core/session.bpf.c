// SPDX-License-Identifier: MIT
/*
 * Creates the maps that a run's programs share, and finds the few offsets in the kernel's
 * structures that every tool needs.
 *
 * libbpf would find those in its own copy of the kernel's BTF, which takes 12 MB and as long as the
 * rest of the start. So this is a light skeleton, which has the kernel do it. It must have no
 * global variables: the code that bpftool generates for them does not match Debian 12's libbpf.
 */
#include "bpf/include/session.bpf.h"

#include <bpf/bpf_core_read.h>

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

struct thread_struct {
#ifdef __TARGET_ARCH_x86
	unsigned long fsbase;
#define THREAD_POINTER thread.fsbase
#else
	struct {
		unsigned long tp_value;
	} uw;
#define THREAD_POINTER thread.uw.tp_value
#endif
};

struct task_struct {
	struct thread_struct thread;
	int pid, tgid;
	char comm[16];
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
	unsigned long sas_ss_sp;
};

#pragma clang attribute pop

/* Run once, in the tool's own context. */
SEC("syscall")
int describe_tasks(struct task_view *view)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 level = BPF_CORE_READ(pid, level);
	__u32 upid_at =
		bpf_core_field_offset(pid->numbers) + level * bpf_core_type_size(struct upid);
	__u32 namespace_at = upid_at + bpf_core_field_offset(struct upid, ns);

	view->namespace = kernel_field(__u64, pid, namespace_at);
	view->level = level;
	view->pid_at = bpf_core_field_offset(task->pid);
	view->tgid_at = bpf_core_field_offset(task->tgid);
	view->comm_at = bpf_core_field_offset(task->comm);
	view->group_leader_at = bpf_core_field_offset(task->group_leader);
	view->thread_pid_at = bpf_core_field_offset(task->thread_pid);
	view->signal_at = bpf_core_field_offset(task->signal);
	view->thread_pointer_at = bpf_core_field_offset(task->THREAD_POINTER);
	view->signal_stack_at = bpf_core_field_offset(task->sas_ss_sp);
	view->level_at = bpf_core_field_offset(pid->level);
	view->number_at = upid_at + bpf_core_field_offset(struct upid, nr);
	view->namespace_at = namespace_at;
	view->live_at = bpf_core_field_offset(struct signal_struct, live.counter);
	view->flags_at = bpf_core_field_offset(struct signal_struct, flags);
	view->exec_task_at = bpf_core_field_offset(struct signal_struct, group_exec_task);
	return 0;
}
