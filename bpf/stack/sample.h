/* SPDX-License-Identifier: MIT */
/* A thread's stack as a BPF program captures it, for user space to unwind. */
#pragma once

#include "bpf/include/shared.h"
#include "bpf/runtime/words.h"

#define SAMPLE_REGISTERS 33 /* words of struct pt_regs, on either machine */
#define SAMPLE_KERNEL_DEPTH 64
#define SAMPLE_LINKS_MAX 256
#define SAMPLE_SCRIPT_FRAMES_MAX 256
#define SAMPLE_BYTES_MAX (64 << 10)

/* On a sigaltstack(), the copy has the stack that the signal interrupted from this offset on. */
#define SAMPLE_INTERRUPTED_AT (SAMPLE_BYTES_MAX / 2)

/* One frame in the chain of frame pointers. The chain may go on past the copy of the stack. */
struct link {
	__u64 address;
	__u64 next;
	__u64 return_address;
	__u64 runtime_words[RUNTIME_WORDS];
};

/* One frame of an interpreter that keeps its frames off the native stack. */
struct script_frame {
	__u64 words[4]; /* whatever its frame reader needs */
};

struct sample {
	struct record record;
	__u32 kernel_depth;
	__u32 link_count;
	__u32 size;   /* of the copy */
	__u32 is_cut; /* there was more stack than that */
	__u32 script_count;
	__u32 script_is_cut; /* the interpreter had more frames than that, or its walk failed */
	__u64 thread_pointer;
	__u64 interrupted_sp;
	__u64 interrupted_size; /* of the copy from there up, or 0 */
	__u64 registers[SAMPLE_REGISTERS];
	__u64 kernel[SAMPLE_KERNEL_DEPTH];
	struct link links[SAMPLE_LINKS_MAX];
	struct script_frame script[SAMPLE_SCRIPT_FRAMES_MAX]; /* innermost first */
	char stack[];					      /* from the stack pointer up */
};

/*
 * A *packed* sample has this flag in its kind. It leaves out the room that is unused, which is most
 * of it. It has the members before @links, and then the stack, the links and the script frames.
 */
#define SAMPLE_PACKED 1
#define SAMPLE_TIMED 2 /* it was taken by a timer, and not at an event */
#define SAMPLE_DENSE 4 /* that timer ran in a burst, so the sample stands for no time */
#define SAMPLE_HEAD_SIZE __builtin_offsetof(struct sample, links)

#define sample_stack_size(sample)                                                          \
	((sample)->interrupted_size ? SAMPLE_INTERRUPTED_AT + (sample)->interrupted_size : \
				      (sample)->size)
#define sample_links_size(sample) ((sample)->link_count * sizeof(struct link))

/* All or none, because a walker may keep other data behind its frames. */
#define sample_script_size(sample) ((sample)->script_count ? sizeof((sample)->script) : 0)
