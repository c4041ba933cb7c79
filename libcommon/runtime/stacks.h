/* SPDX-License-Identifier: MIT */
/* Stacks with the frames of all runtimes: for profilers, and for any tool's --stack. */
#pragma once

#include "report/value.h"
#include "stack/stack.h"
#include "trace/session.h"

/* The row of an option table for --stack. @flag points to a bool. */
#define OPT_STACK(flag)                                                                       \
	{                                                                                     \
		0, "stack", NULL, "With the user stack of each printed event", OPT_FLAG(flag) \
	}

/* Makes the session's programs send stacks, and gives each to @sink, cut at @depth user frames. */
void stacks_unwind(struct session *session, size_t depth, struct stack_sink sink);

struct stacks;

/* The same for --stack: keeps each thread's last stack. NULL if memory runs out. */
struct stacks *stacks_keep(struct session *session);

/*
 * For row_event(): the last stack that @tid has sent at or after @since, valid until the next call.
 * It is a list of lines for text, and a dict of the members to add for JSON.
 * Unknown if there is none, and absent if @stacks is NULL.
 */
struct value stacks_find(struct stacks *stacks, u32 tid, u64 since);

/*
 * The same, for a caller that has the stacks unwound itself and gives them to @sink. With
 * @keeps_each, it keeps the latest of all threads, for stacks_find_at().
 */
struct stacks *stacks_new(struct session *session, bool keeps_each, struct stack_sink *sink);

/* As stacks_find(), for those. */
struct value stacks_find_at(struct stacks *stacks, u32 pid, u64 time);

/* Counts as a use of that stack. @stacks may be NULL. */
void stacks_touch(struct stacks *stacks, u32 pid, u64 time);
