// SPDX-License-Identifier: MIT
/*
 * Samples threads and goroutines that are off the CPU. User space runs this iterator over each
 * traced process at the sampling frequency; one such pass is a *sweep*. Nothing is hooked, so a
 * context switch costs what it always did.
 *
 * A stack is copied only if its waiter has run since the last copy. Sweep 0 precedes the run, and
 * stands for no time. It finds who is waiting already, and copies their stacks.
 */
#define SAMPLES_OTHER_TASKS
#define SAMPLES_PACKED

#include "bpf/sched/reason.bpf.h"
#include "bpf/sched/waits.h"
#include "bpf/stack/sample.bpf.h"

#define TASK_RUNNING 0
#define TASK_WAKING 0x200
#define PF_IO_WORKER 0x10

/* What the iterator returns to end the read() with EAGAIN. The next one resumes at this task. */
#define PAUSE 1

#define GOROUTINES_MAX (1 << 20)
#define GOROUTINES_BETWEEN_PAUSES 2048
#define ADDRESSES_AT_ONCE 256
#define GO_STATUS_MASK 0xfff /* without the bit that the collector sets while it scans */

enum {
	GO_RUNNABLE = 1,
	GO_WAITING = 4,
	GO_PREEMPTED = 9
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_info {
	__u32 cpu;
};

struct sched_info {
	__u64 run_delay, last_arrival, last_queued;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state, flags;
	int on_cpu;
	unsigned int in_iowait : 1;
	int pid, tgid;
	void *mm;
	unsigned long nvcsw, nivcsw;
	struct sched_info sched_info;
};

struct bpf_iter__task {
	struct task_struct *task;
};

#pragma clang attribute pop

struct waiter {
	__u64 signature; /* changes whenever it runs */
	__u8 part;	 /* at the last sweep */
	bool has_run;
	bool has_sent_stack;
	bool had_interpreter; /* when the stack was sent */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, WAITERS_MAX + WAITERS_MAX / 8);
	__type(key, struct worker_id);
	__type(value, struct waiter);
} waiters SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, PROCESSES_MAX);
	__type(key, __u32); /* the PID */
	__type(value, struct go_layout);
} go_layouts SEC(".maps");

/* User space sets these for each sweep. */
__u32 sweep, periods;

/* Where a sweep that has paused resumes. User space clears it for each process. */
__u64 next_goroutine;

/* One sweep runs at a time, so what would not fit the stack can be global. */
static struct sighting sighting;
static __u64 task_address; /* as a plain number, for global functions */
static __u64 registers[REGISTER_COUNT];
static __u64 addresses[ADDRESSES_AT_ONCE]; /* a part of runtime.allgs */
static __u64 goroutine[26];		   /* the start of a runtime.g */

/*
 * When the sweeping thread last woke and got its CPU, by the scheduler's clock. If this were
 * static, clang would split it into variables whose BTF Linux 6.12 refuses.
 */
struct sweeper_times sweeper;

static __always_inline bool is_ring_filling(void)
{
	return bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) >
	       bpf_ringbuf_query(&events, BPF_RB_RING_SIZE) / 2;
}

/* Completes and sends the sighting. Returns whether its stack must follow. */
__verified_once int send_sighting(enum part part, __u64 signature)
{
	struct waiter *waiter = bpf_map_lookup_elem(&waiters, &sighting.id);
	bool has_interpreter = bpf_map_lookup_elem(&interpreters, &sighting.id.pid);

	if (!waiter) {
		struct waiter new = { signature, .has_run = sweep };

		bpf_map_update_elem(&waiters, &sighting.id, &new, BPF_ANY);
		waiter = bpf_map_lookup_elem(&waiters, &sighting.id);
		if (!waiter)
			return false;
	}
	if (part == PART_CPU || signature != waiter->signature)
		*waiter = (struct waiter){ signature, .has_run = true };
	waiter->part = part;
	sighting.record.origin.time = bpf_ktime_get_ns();
	sighting.record.consumer = env.consumer;
	sighting.sweep = sweep;
	sighting.periods = periods;
	sighting.part = part;
	sighting.has_run = waiter->has_run;
	sighting.stack_follows = part != PART_CPU && (!waiter->has_sent_stack ||
						      waiter->had_interpreter != has_interpreter);
	if (!record_send(&sighting, sizeof(sighting)) || !sighting.stack_follows)
		return false;
	waiter->has_sent_stack = true;
	waiter->had_interpreter = has_interpreter;
	return true;
}

static __always_inline struct sample *begin_sample(void *task, __u64 from, __u32 size)
{
	struct sample *sample = sample_copy(task, from, size);

	if (!sample)
		return NULL;
	sample->record = sighting.record;
	sample->record.consumer = env.stack_consumer;
	sample->kernel_depth = sample->script_count = sample->script_is_cut = 0;
	sample->thread_pointer = 0;
	return sample;
}

/* If the waiter ran during the copy, only its registers are sure, and the stack will be broken. */
static __always_inline void send_sample(struct sample *sample, bool has_run)
{
	if (has_run)
		sample->size = sample->is_cut = sample->link_count = sample->script_count =
			sample->kernel_depth = 0;
	sample_send_packed(sample);
}

static __always_inline bool is_on_cpu(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

static __always_inline __u64 switches_of(struct task_struct *task)
{
	return READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw);
}

static __always_inline void send_thread_stack(struct task_struct *task, __u64 switches)
{
	__u64 thread_pointer = kernel_field(__u64, task_address, env.tasks.thread_pointer_at), sp;
	const struct interpreter *interpreter;
	struct sample *sample;
	long size;

	bpf_probe_read_kernel(registers, sizeof(registers), (void *)bpf_task_pt_regs(task));
	sp = registers[REGISTER_SP];
	sample = begin_sample(task, sp,
			      below_thread_data(sp, measure_stack(task, sp), thread_pointer));
	if (!sample)
		return;
	bpf_probe_read_kernel(sample->registers, sizeof(registers), registers);
	sample->thread_pointer = thread_pointer;
	follow_links(task, sample);
	interpreter = bpf_map_lookup_elem(&interpreters, &sighting.id.pid);
	if (interpreter)
		walk_interpreter(sample, interpreter, task);
	size = bpf_get_task_stack(task, sample->kernel, sizeof(sample->kernel), 0);
	sample->kernel_depth = size > 0 ? size / sizeof(__u64) : 0;
	send_sample(sample, is_on_cpu(task) || switches_of(task) != switches);
}

/*
 * The sweep takes a CPU, and so makes threads wait for it. Those are sampled as they were when the
 * sweeping thread woke: running if it displaced them, and still blocked if they have woken since.
 * Returns PART_OTHER for the latter.
 */
static __always_inline enum part part_of_runnable(struct task_struct *task)
{
	struct task_struct *self = bpf_get_current_task_btf();
	__u64 queued_at;

	if (!bpf_core_field_exists(task->sched_info.last_queued) ||
	    task->thread_info.cpu != self->thread_info.cpu)
		return PART_RUNQUEUE;
	queued_at = task->sched_info.last_queued;
	if (queued_at < sweeper.woken_at)
		return PART_RUNQUEUE;
	return queued_at == sweeper.arrival || syscall_of(task).number == NO_SYSCALL ? PART_CPU :
										       PART_OTHER;
}

static __always_inline void note_own_wakeup(void)
{
	struct task_struct *self = bpf_get_current_task_btf();
	__u64 arrival, run_delay;

	if (!bpf_core_field_exists(self->sched_info.last_queued))
		return;
	arrival = self->sched_info.last_arrival;
	run_delay = self->sched_info.run_delay;
	if (arrival != sweeper.arrival)
		sweeper = (struct sweeper_times){ arrival, run_delay,
						  arrival - (run_delay - sweeper.run_delay) };
}

static __always_inline enum part part_of_thread(struct task_struct *task, __u64 switches)
{
	const struct waiter *waiter = bpf_map_lookup_elem(&waiters, &sighting.id);
	unsigned int task_state = task->__state;
	enum part part = PART_OTHER;

	if (is_on_cpu(task))
		return PART_CPU;
	if (task_state == TASK_RUNNING || task_state == TASK_WAKING)
		part = part_of_runnable(task);
	if (part != PART_OTHER)
		return part;
	/* Most threads are blocked as they were, and finding out why is a large part of a sweep. */
	if (waiter && waiter->signature == switches && waiter->part != PART_CPU &&
	    waiter->part != PART_RUNQUEUE)
		return waiter->part;
	return part_of_block(task, task_address, BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait));
}

static __always_inline void sample_thread(struct task_struct *task)
{
	__u64 switches = switches_of(task);

	sighting.id.number = sighting.record.origin.tid;
	sighting.id.is_goroutine = false;
	if (send_sighting(part_of_thread(task, switches), switches))
		send_thread_stack(task, switches);
}

static __always_inline __u64 goroutine_word(__u64 offset)
{
	offset /= sizeof(__u64);
	return is_at_most(&offset, sizeof(goroutine) / sizeof(__u64) - 1) ? goroutine[offset] : 0;
}

/*
 * Its status is the word before its id. Among the 16 bytes from 32 after its id is trackingSeq,
 * which counts the times that it has stopped running, and nothing that changes while it is parked.
 */
#define goroutine_status(layout) (goroutine_word((layout)->id_at - 8) & GO_STATUS_MASK)
#define goroutine_signature(layout) \
	(goroutine_word((layout)->id_at + 32) * GOLDEN + goroutine_word((layout)->id_at + 40))

/* Running goroutines, and those in system calls, have threads and are sampled with them. */
static __always_inline enum part part_of_goroutine(const struct go_layout *layout)
{
	__u64 status = goroutine_status(layout);

	if (status == GO_RUNNABLE || status == GO_PREEMPTED)
		return PART_RUNQUEUE;
	return status == GO_WAITING ? PART_OTHER : PART_CPU;
}

struct go_sweep {
	void *task;
	const struct go_layout *layout;
	struct {
		__u64 items, count;
	} all;
};

static __always_inline void send_goroutine_stack(const struct go_sweep *go, __u64 address)
{
	__u64 signature = goroutine_signature(go->layout), sp = goroutine_word(GO_SP_AT);
	__u64 frame_pointer = goroutine_word(go->layout->frame_pointer_at);
	struct sample *sample = begin_sample(go->task, sp, goroutine_word(GO_STACK_TOP_AT) - sp);

	if (!sample)
		return;
	__builtin_memset(sample->registers, 0, sizeof(sample->registers));
	/* Unless it has yet to start, it resumes after a call. Point at the call itself. */
	sample->registers[REGISTER_IP] = goroutine_word(GO_PC_AT) - !!frame_pointer;
	sample->registers[REGISTER_SP] = sp;
	sample->registers[REGISTER_FP] = frame_pointer;
	sample->registers[REGISTER_GOROUTINE] = address;
	follow_links(go->task, sample);
	read_user(go->task, goroutine, sizeof(goroutine), address);
	send_sample(sample, part_of_goroutine(go->layout) == PART_CPU ||
				    goroutine_signature(go->layout) != signature ||
				    goroutine_word(GO_SP_AT) != sp);
}

static long sample_goroutine(__u32 step, struct go_sweep *go)
{
	__u64 left = go->all.count - next_goroutine, address;
	enum part part;

	if (next_goroutine >= go->all.count || is_ring_filling())
		return 1;
	if (!is_at_most(&left, ADDRESSES_AT_ONCE))
		left = ADDRESSES_AT_ONCE;
	if (step % ADDRESSES_AT_ONCE == 0)
		read_user(go->task, addresses, left * sizeof(address),
			  go->all.items + next_goroutine * sizeof(address));
	next_goroutine++;
	address = addresses[step % ADDRESSES_AT_ONCE];
	if (!read_user(go->task, goroutine, sizeof(goroutine), address) ||
	    goroutine_word(GO_SELF_AT) != address)
		return 0;
	part = part_of_goroutine(go->layout);
	sighting.id.number = goroutine_word(go->layout->id_at);
	sighting.id.is_goroutine = true;
	sighting.goroutine_at = address;
	if (part != PART_CPU && send_sighting(part, goroutine_signature(go->layout)))
		send_goroutine_stack(go, address);
	return 0;
}

/* Returns whether it has reached the last one. */
static __always_inline bool sample_goroutines(void *task)
{
	struct go_sweep go = { task, bpf_map_lookup_elem(&go_layouts, &sighting.id.pid) };

	if (!go.layout || !read_user(task, &go.all, sizeof(go.all), go.layout->all_goroutines))
		return true;
	if (go.all.count > GOROUTINES_MAX)
		go.all.count = GOROUTINES_MAX;
	bpf_loop(GOROUTINES_BETWEEN_PAUSES, sample_goroutine, &go, 0);
	return next_goroutine >= go.all.count;
}

SEC("iter.s/task")
int sample_waiters(struct bpf_iter__task *ctx)
{
	struct origin *origin = &sighting.record.origin;
	struct task_struct *task = ctx->task;

	if (!task || !task->mm || (task->flags & PF_IO_WORKER))
		return 0;
	bpf_probe_read_kernel(&task_address, sizeof(task_address), &(void *){ task });
	origin->pid = env.tasks.level ? visible_pid(task_address) : task->tgid;
	if (!is_chosen(origin->pid) || !is_mapper(origin->pid) || (sweep && !is_live()))
		return 0;
	if (is_ring_filling())
		return PAUSE;
	origin->tid = env.tasks.level ? visible_tid(task_address) : task->pid;
	bpf_probe_read_kernel(origin->comm, COMM_SIZE, (char *)task_address + env.tasks.comm_at);
	sighting.id.pid = origin->pid;
	note_own_wakeup();
	if (origin->tid == origin->pid && !sample_goroutines(task))
		return PAUSE;
	sample_thread(task);
	return 0;
}
