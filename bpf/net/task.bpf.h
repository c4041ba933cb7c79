/* SPDX-License-Identifier: MIT */
/*
 * Tells asyncio's tasks apart. A task is known by the frame of its outermost coroutine, which stays
 * at one address for as long as the task lives. This needs CPython 3.11 or later, with glibc.
 */
#pragma once

#include "bpf/net/stream.h"
#include "bpf/stack/sample.bpf.h"

#define TASK_FRAMES_MAX 128
#define PYTHON_OWNED_BY_GENERATOR 1

static __always_inline __u64 user_word(__u64 address)
{
	__u64 word;

	return peek(NULL, &word, address) ? word : 0;
}

/* Returns the running task with TASK_FLAG set, or 0. */
__verified_once long running_task(void)
{
	__u32 pid = current_pid();
	const struct interpreter *interpreter = bpf_map_lookup_elem(&interpreters, &pid);
	const struct python_layout *layout;
	__u64 frame, task = 0;

	if (!interpreter || interpreter->kind != INTERPRETER_PYTHON)
		return 0;
	layout = (const void *)interpreter->layout;
	if (!layout->state_slot || !layout->at.frame_owner)
		return 0;
	frame = user_word(current_field(__u64, env.tasks.thread_pointer_at) + layout->state_slot);
	if (layout->at.thread_frame)
		frame = user_word(frame + layout->at.thread_frame);
	else
		frame = user_word(user_word(frame + layout->at.thread_cframe) +
				  layout->at.cframe_frame);
	for (int i = 0; i < TASK_FRAMES_MAX && frame; i++) {
		if ((__u8)user_word(frame + layout->at.frame_owner) == PYTHON_OWNED_BY_GENERATOR)
			task = frame | TASK_FLAG;
		frame = user_word(frame + layout->at.frame_previous);
	}
	return frame ? 0 : (long)task;
}
