/* SPDX-License-Identifier: MIT */
/*
 * Reads the names of JavaScript functions from a process's V8 heap. The heap is untrusted and moves
 * while we read, so every object's type is checked, every length is bounded, and any doubt gives no
 * name.
 */
#pragma once

#include "runtime/v8/layout.h"
#include "stack/frame.h"

/* One process's heap. */
struct v8_heap {
	const struct v8_layout *layout;
	pid_t pid;
	bool (*read)(u64 address, void *to, size_t size); /* for tests, in place of the process */

	/* Private; they start as zeroes. */
	struct map names;   /* a cache, by the address of a SharedFunctionInfo */
	unsigned int parts; /* strings visited for the current name */
};

/* The function of which BPF read @function_words (see bpf/runtime/words.h), or NULL. */
const struct frame *v8_frame(struct v8_heap *heap, struct frames *frames,
			     const u64 *function_words);

void v8_heap_free(void *heap);
