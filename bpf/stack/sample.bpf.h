/* SPDX-License-Identifier: MIT */
/*
 * Captures a thread's stack. It goes through the ring whole, because the kernel's stack map drops a
 * stack on any collision, and can follow only frame pointers.
 *
 * The thread is the running one, and @task is NULL, unless SAMPLES_OTHER_TASKS is defined. Only a
 * sleepable program may define that.
 *
 * A sample is built in the ring, and sent with bpf_ringbuf_submit(). If SAMPLES_PACKED is defined,
 * it is built in a workspace, and sent with sample_send_packed(). That takes a half to a quarter of
 * the room, but the program must not be preempted by another run of itself.
 */
#pragma once

#include "bpf/include/common.bpf.h"
#include "bpf/runtime/walkers.h"
#include "bpf/runtime/words.bpf.h"
#include "bpf/stack/sample.h"

#define STACK_PAGE 4096
#define STACK_SPAN (8 << 20)
#define SAVED_WORDS_SEARCHED 32

/* The kernel puts an aligned ucontext_t near the top of a signal stack, below the FPU's state. */
#define CONTEXT_ALIGNMENT 16
#define CONTEXT_PLACES_SEARCHED 1024
#define CONTEXT_STACK_AT 16 /* uc_stack */
#define X86_CONTEXT_SP_AT 160

static __always_inline bool peek(void *task, __u64 *to, __u64 from)
{
	return read_user(task, to, sizeof(*to), from);
}

static __always_inline bool walk_read(const struct walk *walk, void *to, __u32 size, __u64 from)
{
	return read_user(walk->task, to, size, from);
}

struct extent {
	void *task;
	__u64 end;
};

static long measure_page(__u32 step, struct extent *extent)
{
	__u64 word;

	if (!peek(extent->task, &word, extent->end & ~7ULL))
		return 1;
	extent->end = (extent->end | (STACK_PAGE - 1)) + 1;
	return 0;
}

/* How many bytes from @from on can be read, up to a page past the most that is copied. */
static __always_inline int measure_stack(void *task, __u64 from)
{
	struct extent extent = { task, from };

	bpf_loop(SAMPLE_BYTES_MAX / STACK_PAGE + 1, measure_page, &extent, 0);
	return extent.end - from;
}

static __always_inline bool is_above(__u64 address, __u64 base)
{
	return address % sizeof(__u64) == 0 && address - base < STACK_SPAN;
}

struct chain {
	struct sample *sample;
	void *task;
	__u64 next;
};

/* Code without frame pointers may reuse that register, but has saved it on the stack nearby. */
static long find_saved_pointer(__u32 step, struct chain *chain)
{
	__u64 at = chain->sample->registers[REGISTER_SP] + step * sizeof(__u64), saved, outer;

	if (!peek(chain->task, &saved, at))
		return 1;
	if (!is_above(saved, at + 1) || !peek(chain->task, &outer, saved) ||
	    !is_above(outer, saved + 1))
		return 0;
	chain->next = saved;
	return 1;
}

static long follow_link(__u32 step, struct chain *chain)
{
	struct link *link = &chain->sample->links[step % SAMPLE_LINKS_MAX];
	struct {
		struct frame_slots slots;
		__u64 next, return_address;
	} frame;

	if (!read_user(chain->task, &frame, sizeof(frame), chain->next - sizeof(frame.slots)))
		return 1;
	*link = (struct link){ chain->next, frame.next, frame.return_address };
	read_runtime_words(chain->task, link->runtime_words, &frame.slots);
	chain->sample->link_count = step + 1;
	chain->next = frame.next;
	return !frame.next;
}

static __always_inline int follow_links(void *task, struct sample *sample)
{
	struct chain chain = { sample, task };

	sample->link_count = 0;
	chain.next = sample->registers[REGISTER_FP];
	if (!is_above(chain.next, sample->registers[REGISTER_SP]))
		bpf_loop(SAVED_WORDS_SEARCHED, find_saved_pointer, &chain, 0);
	return bpf_loop(SAMPLE_LINKS_MAX, follow_link, &chain, 0);
}

/*
 * The C library keeps a thread's own data just above its stack, and other mappings may follow with
 * no gap. Returns how many of the @size bytes at @from come before that data.
 */
static __always_inline __u32 below_thread_data(__u64 from, __u32 size, __u64 thread_pointer)
{
	return thread_pointer - from < size ? thread_pointer - from : size;
}

#ifdef SAMPLES_PACKED

struct workspace {
	char sample[sizeof(struct sample)];
	char packed[SAMPLE_BYTES_MAX + sizeof(struct sample)]; /* the stack, and what follows it */
};

/* User space sizes this to one for each CPU, unless SAMPLES_OTHER_TASKS is defined. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct workspace);
} workspaces SEC(".maps");

static __always_inline struct sample *sample_allocate(const __u32 room)
{
#ifdef SAMPLES_OTHER_TASKS
	__u32 index = 0;
#else
	__u32 index = bpf_get_smp_processor_id();
#endif

	return bpf_map_lookup_elem(&workspaces, &index);
}

/* Returns false if the ring is full. */
static __always_inline bool sample_send_packed(struct sample *sample)
{
	__u64 stack = sample_stack_size(sample), links = sample_links_size(sample);
	__u64 script = sample_script_size(sample);
	char *start = sample->stack - SAMPLE_HEAD_SIZE;

	if (!is_at_most(&stack, SAMPLE_BYTES_MAX) || !is_at_most(&links, sizeof(sample->links)))
		return false;
	sample->record.kind |= SAMPLE_PACKED;
	bpf_probe_read_kernel(sample->stack + stack, links, sample->links);
	bpf_probe_read_kernel(sample->stack + stack + links, script, sample->script);
	bpf_probe_read_kernel(start, SAMPLE_HEAD_SIZE, sample);
	return !bpf_ringbuf_output(&events, start, SAMPLE_HEAD_SIZE + stack + links + script,
				   wakeup_flags());
}

#else

static __always_inline struct sample *sample_allocate(const __u32 room)
{
	return bpf_ringbuf_reserve(&events, sizeof(struct sample) + room, 0);
}

#endif

/* The ring takes only sizes that the verifier knows. */
static __always_inline struct sample *sample_reserve(void *task, __u64 from, __u64 size,
						     const __u32 room)
{
	struct sample *sample = sample_allocate(room);

	if (!sample)
		return NULL;
	sample->interrupted_size = 0;
	sample->is_cut = size > room;
	barrier_var(size);
	if (size > room)
		size = room;
	sample->size = read_user(task, sample->stack, size, from) ? size : 0;
	return sample;
}

/* Returns a sample with a copy of the @size bytes of stack at @from, and no more; or NULL. */
static __always_inline struct sample *sample_copy(void *task, __u64 from, __u32 size)
{
	return size <= SAMPLE_BYTES_MAX / 4 ?
		       sample_reserve(task, from, size, SAMPLE_BYTES_MAX / 4) :
		       sample_reserve(task, from, size, SAMPLE_BYTES_MAX);
}

#ifndef SAMPLES_OTHER_TASKS

__verified_once int stack_extent(__u64 from)
{
	return below_thread_data(from, measure_stack(NULL, from),
				 current_field(__u64, env.tasks.thread_pointer_at));
}

__verified_once int sample_follow_links(struct sample *sample)
{
	return sample ? follow_links(NULL, sample) : 0;
}

__verified_once int sample_walk_interpreter(struct sample *sample)
{
	const struct interpreter *interpreter;
	__u32 pid;

	if (!sample || !env.wants_stacks)
		return 0;
	sample->script_count = sample->script_is_cut = 0;
	sample->thread_pointer = current_field(__u64, env.tasks.thread_pointer_at);
	pid = sample->record.origin.pid; /* Linux 6.1 takes no key from the ring */
	interpreter = bpf_map_lookup_elem(&interpreters, &pid);
	if (interpreter)
		walk_interpreter(sample, interpreter, NULL);
	return 0;
}

struct signal_stack {
	__u64 base, size;
	__u64 context; /* the address of the ucontext_t, once it is found */
};

static __attribute__((unused)) long find_context(__u32 step, struct signal_stack *stack)
{
	__u64 at = ((stack->base + stack->size) & -CONTEXT_ALIGNMENT) -
		   (__u64)step * CONTEXT_ALIGNMENT;
	__u64 saved[3]; /* a stack_t */

	if (!read_user(NULL, saved, sizeof(saved), at + CONTEXT_STACK_AT) ||
	    saved[0] != stack->base || saved[2] != stack->size ||
	    at + X86_CONTEXT_SP_AT >= stack->base + stack->size)
		return 0;
	stack->context = at;
	return 1;
}

/* If @sp is on the thread's signal stack, the stack pointer that the signal interrupted; or 0. */
__verified_once long interrupted_sp(__u64 sp)
{
#ifdef __TARGET_ARCH_x86
	struct signal_stack stack = {
		current_field(__u64, env.tasks.signal_stack_at),
		current_field(__u64, env.tasks.signal_stack_at + sizeof(__u64)),
	};

	if (sp - stack.base >= stack.size)
		return 0;
	bpf_loop(CONTEXT_PLACES_SEARCHED, find_context, &stack, 0);
	if (stack.context && peek(NULL, &sp, stack.context + X86_CONTEXT_SP_AT))
		return (long)sp;
#endif
	return 0;
}

static __always_inline struct sample *sample_copy_both(__u64 from, __u64 interrupted)
{
	__u64 size = (__u32)stack_extent(from);
	struct sample *sample = sample_reserve(
		NULL, from, size < SAMPLE_INTERRUPTED_AT ? size : SAMPLE_INTERRUPTED_AT,
		SAMPLE_BYTES_MAX);

	if (!sample)
		return NULL;
	size = (__u32)stack_extent(interrupted);
	barrier_var(size);
	if (size > SAMPLE_BYTES_MAX - SAMPLE_INTERRUPTED_AT)
		size = SAMPLE_BYTES_MAX - SAMPLE_INTERRUPTED_AT;
	sample->interrupted_sp = interrupted;
	if (read_user(NULL, sample->stack + SAMPLE_INTERRUPTED_AT, size, interrupted))
		sample->interrupted_size = size;
	return sample;
}

/* Returns a sample with the user stack filled in, ready to be sent; or NULL. */
static __always_inline struct sample *sample_take(__u64 time)
{
	void *registers = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	__u64 from = kernel_field(__u64, registers, REGISTER_SP * sizeof(__u64));
	__u64 interrupted = interrupted_sp(from);
	struct sample *sample = interrupted ? sample_copy_both(from, interrupted) :
					      sample_copy(NULL, from, stack_extent(from));

	if (!sample)
		return NULL;
	record_init(&sample->record, 0, 0, time);
	sample->record.consumer = env.stack_consumer;
	sample->kernel_depth = 0;
	bpf_probe_read_kernel(sample->registers, REGISTER_COUNT * sizeof(__u64), registers);
	sample_follow_links(sample);
	sample_walk_interpreter(sample);
	return sample;
}

#ifndef SAMPLES_PACKED

/* Under --stack, sends the stack for the event of that @time, which must follow. */
__verified_once int stack_send(__u64 time)
{
	struct sample *sample = env.wants_stacks ? sample_take(time) : NULL;

	if (!sample)
		return 0;
	bpf_ringbuf_submit(sample, wakeup_flags());
	count_expense(EXPENSE_STACK_COPY);
	return 0;
}

#endif
#endif
