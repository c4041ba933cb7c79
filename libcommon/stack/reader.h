/* SPDX-License-Identifier: MIT */
/*
 * A *frame reader* puts a language runtime's own functions into a stack. In a process that maps its
 * runtime, the unwinder shows it each native frame, innermost first.
 */
#pragma once

#include "stack/cursor.h"
#include "stack/stack.h"
#include "trace/process.h"

#define FRAME_READERS_MAX 8

struct native_frame {
	struct process *process;
	const struct cursor *cursor; /* its registers, and the sample */
	const struct region *region; /* NULL outside all files, as in generated code */
	struct binary *binary;	     /* NULL there, and in the vDSO */
	u64 address;		     /* in @binary, at link time */
	const struct frame *frame;   /* named by symbols or a perf map; or NULL */
	bool has_cfi;		     /* call frame information covers it */
};

/* One reader's state for one stack. What must last longer is attached to the file or process. */
struct runtime_walk {
	const struct frame_reader *reader;
	struct binary *binary; /* the file that is_in() accepted */
	struct frames *frames;
	struct stack *stack;
	u64 bias;	 /* of @binary in the process */
	u64 position;	 /* for the reader, such as its next interpreter frame; starts as 0 */
	bool is_at_root; /* for finish(): the native frames have all been seen */
};

struct frame_reader {
	bool is_compiled; /* the file holds the program itself, and is not its interpreter */

	/* Whether the file holds the runtime. Asked for every stack, so it must be quick. */
	bool (*is_in)(struct binary *binary);

	/* Pushes the functions that run in @native, if any. True if they take its place. */
	bool (*read)(struct runtime_walk *walk, const struct native_frame *native);

	/*
	 * Optional. Steps @cursor out of a frame that only the runtime can unwind, after read().
	 * Returns false to leave the frame to the CFI or the frame pointer.
	 */
	bool (*step)(struct runtime_walk *walk, const struct native_frame *native,
		     struct cursor *cursor, enum step *result);

	/*
	 * Optional. Called when the native frames have run out, however they ended, to push the
	 * runtime's frames that are left. Returns false if it knows that its frames are incomplete.
	 */
	bool (*finish)(struct runtime_walk *walk, struct process *process,
		       const struct sample *sample);

	/*
	 * Optional, for a runtime with a walker in BPF. Fills in @interpreter, for @binary loaded
	 * with that bias. -EAGAIN means that the process has not set it up yet, and it is asked
	 * again soon. So does -EINPROGRESS, but @interpreter is used meanwhile.
	 */
	int (*describe)(struct process *process, struct binary *binary, u64 bias,
			struct interpreter *interpreter);
};
