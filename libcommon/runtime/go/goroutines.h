/* SPDX-License-Identifier: MIT */
/* Finds a Go process's list of goroutines, and tells the program's stacks from the runtime's. */
#pragma once

#include "bpf/sched/waits.h"
#include "process/memory.h"
#include "stack/stack.h"
#include "trace/process.h"

#define GO_VERSION_MIN 18
#define GO_VERSION_MAX 26

/*
 * Fills in @layout. Returns -ENOENT if the process is not Go, -ENOTSUP if its release is unknown,
 * and -EAGAIN if the list was not found, as in a process that is still starting.
 */
int goroutines_find(const struct process *process, struct go_layout *layout);

/* The address of the list, in the @size bytes from @start; or 0. */
u64 goroutines_search(const struct memory *memory, u64 start, u64 size, u32 id_at);

/* Whether it is a thread that runs no goroutine, but looks or waits for one. */
bool go_stack_is_scheduler(const struct stack *stack);

/* Whether it is one of the runtime's own goroutines, which Go's tracebacks leave out too. */
bool go_stack_is_background(const struct stack *stack);
