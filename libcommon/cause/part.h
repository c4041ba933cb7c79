/* SPDX-License-Identifier: MIT */
/* The names of the parts of time, and what a waiter's frames say about why it waits. */
#pragma once

#include "bpf/sched/part.h"
#include "stack/stack.h"

const char *part_name(enum part part);

/*
 * The kernel knows only which system call a thread is in, and nothing about a goroutine. Returns
 * the part that a known function in @stack implies, or else @part.
 */
enum part part_refine(enum part part, const struct stack *stack);
