// SPDX-License-Identifier: MIT
/*
 * Follows the traced threads on and off the CPU, and sends a record each time that one returns.
 * The hooks run under the scheduler's locks, so their table is allocated in advance.
 */
#include "bpf/sched/reason.bpf.h"
#include "bpf/sched/switches.h"

#include <bpf/bpf_tracing.h>

#define TASK_DEAD 0x80

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct sched_entity {
	__u64 sum_exec_runtime, prev_sum_exec_runtime;
};

struct task_struct {
	struct sched_entity se;
	int pid, tgid;
	struct task_struct *real_parent;
	unsigned int in_iowait : 1;
};

#pragma clang attribute pop

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, SWITCHED_THREADS_MAX);
	__type(key, __u32); /* the thread's id on the host */
	__type(value, struct off_cpu);
} threads SEC(".maps");

static const struct off_cpu new_thread = { .part = PART_OTHER };

bool has_missed_threads;

static __always_inline __u64 address_of(struct task_struct *task)
{
	__u64 address;

	bpf_probe_read_kernel(&address, sizeof(address), &task);
	return address;
}

static __always_inline __u32 pid_of(struct task_struct *task)
{
	return env.tasks.level ? visible_pid(address_of(task)) : task->tgid;
}

static __always_inline struct off_cpu *thread_of(struct task_struct *task)
{
	__u32 id = task->pid;
	struct off_cpu *thread = bpf_map_lookup_elem(&threads, &id);

	if (thread)
		return thread;
	bpf_map_update_elem(&threads, &id, &new_thread, BPF_NOEXIST);
	thread = bpf_map_lookup_elem(&threads, &id);
	if (!thread) {
		has_missed_threads = true;
		return NULL;
	}
	thread->record.origin.pid = pid_of(task);
	thread->record.origin.tid = env.tasks.level ? visible_tid(address_of(task)) : id;
	thread->record.consumer = env.consumer;
	return thread;
}

/* Of the socket in the call's first argument, or the first that it polls. */
__verified_once int find_peer(struct off_cpu *thread, int number, __u64 first)
{
	__u32 fd = first;
	struct sock *sk;

	if (!thread || number == __NR_wait4 || number == __NR_waitid)
		return 0;
	if (is_poll_call(number) && !read_user(NULL, &fd, sizeof(fd), first))
		return 0;
	sk = sock_of_fd(fd);
	if (sk)
		read_peer((__u64)sk, &thread->peer);
	return 0;
}

static __always_inline bool is_loop_call(int number)
{
#ifdef __NR_epoll_wait
	if (number == __NR_epoll_wait)
		return true;
#endif
	return number == __NR_epoll_pwait || number == __NR_epoll_pwait2 ||
	       number == __NR_io_uring_enter;
}

static __always_inline void note_block(struct off_cpu *thread, struct task_struct *task)
{
	struct syscall call = syscall_of(task);
	bool is_in_iowait;

	thread->is_poll = is_loop_call(call.number);
	if (thread->is_poll) {
		bool has_timeout =
			call.number != __NR_epoll_pwait2 && call.number != __NR_io_uring_enter;

		thread->timeout_ms = has_timeout ? syscall_fourth(task) : -1;
		return;
	}
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): in libbpf's macro. */
	is_in_iowait = BPF_CORE_READ_BITFIELD(task, in_iowait);
	thread->part = part_of_block(task, bpf_get_current_task(), is_in_iowait);
	if (thread->part == PART_CALL)
		find_peer(thread, call.number, call.first);
}

static __always_inline void end_absence(struct off_cpu *thread, __u64 time)
{
	count_expense(EXPENSE_CONTEXT_SWITCH);
	thread->record.origin.time = time;
	thread->is_unsent = !record_send(
		thread, thread->peer.family ? sizeof(*thread) : offsetof(struct off_cpu, peer));
	thread->woken_at = thread->waker = thread->is_poll = thread->peer.family = 0;
	thread->is_woken_by_child = false;
	thread->part = PART_OTHER;
}

/* Some kernels do not run the hook at every switch. The task's own clock then dates its return. */
static __always_inline void end_missed_absence(struct off_cpu *thread, struct task_struct *task,
					       __u64 now)
{
	__u64 ran = task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime;
	__u64 earliest = thread->woken_at > thread->left_at ? thread->woken_at : thread->left_at;

	end_absence(thread, earliest + ran < now ? now - ran : earliest);
}

static __always_inline void on_leave(struct task_struct *task, bool is_blocked, __u64 now)
{
	struct off_cpu *thread = thread_of(task);

	if (!thread)
		return;
	if (thread->left_at > thread->record.origin.time)
		end_missed_absence(thread, task, now);
	if (thread->is_unsent)
		return;
	thread->left_at = now;
	if (is_blocked)
		note_block(thread, task);
	else
		thread->woken_at = now;
}

static __always_inline void on_return(struct task_struct *task, __u64 now)
{
	struct off_cpu *thread = thread_of(task);

	if (thread)
		end_absence(thread, now);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next,
	     unsigned int prev_state)
{
	__u32 id = prev->pid;

	if (prev_state & TASK_DEAD)
		bpf_map_delete_elem(&threads, &id);
	else if (id && is_traced(current_pid()))
		on_leave(prev, prev_state && !preempt, bpf_ktime_get_ns());
	if (next->pid && is_traced(pid_of(next)))
		on_return(next, bpf_ktime_get_ns());
	return 0;
}

/* This can come before the thread has left its CPU. If several do, the last is the one. */
SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *task)
{
	__u32 id = task->pid;
	struct off_cpu *thread = bpf_map_lookup_elem(&threads, &id);
	struct task_struct *current = bpf_get_current_task_btf();

	if (!thread || thread->is_unsent)
		return 0;
	thread->woken_at = bpf_ktime_get_ns();
	/* Outside a system call, the current thread is only the one that a timer interrupted. */
	thread->waker = (__u32)task->tgid == host_pid() && id != host_tid() &&
					syscall_of(current).number >= 0 ?
				current_tid() :
				0;
	thread->is_woken_by_child = thread->is_poll && current->real_parent->tgid == task->tgid &&
				    syscall_of(current).number >= 0;
	return 0;
}
