/* SPDX-License-Identifier: MIT */
/* The consumer of stack samples (see bpf/stack/sample.bpf.h), which it unwinds and names. */
#pragma once

#include "stack/reader.h"

/*
 * Adds it as the session's stack taker. It sends each stack to @sink, with at most @depth user
 * frames. The list of @readers is copied, and ends with NULL.
 */
void unwinder_add(struct session *session, const struct frame_reader *const *readers, size_t depth,
		  struct stack_sink sink);
