/* SPDX-License-Identifier: MIT */
/* Recognises a runtime's frame, and reads its runtime words; see words.h. */
#pragma once

#include "bpf/runtime/words.h"
#include "bpf/stack/memory.bpf.h"

/* What runtimes keep just below a frame's saved frame pointer. */
struct frame_slots {
	__u64 v8_function, v8_context;
};

static __always_inline void read_runtime_words(void *task, __u64 *words,
					       const struct frame_slots *slots)
{
	/* A pointer to a V8 object is its address plus one. */
	if (slots->v8_function & slots->v8_context & 1)
		read_user(task, words, RUNTIME_WORDS * sizeof(*words),
			  slots->v8_function - 1 + V8_FUNCTION_WORDS_AT);
}
