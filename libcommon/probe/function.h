/* SPDX-License-Identifier: MIT */
/*
 * Where a function begins and ends, for timing it with plain probes. The kernel's return probe
 * replaces the return address on the stack, which kills a program that looks there: Go when a stack
 * grows, C++ and Rust when they unwind, and on some kernels any process under seccomp.
 */
#pragma once

#include "probe/binary.h"

#define FUNCTION_RETURNS_MAX 1024

struct function_return {
	u64 address;
	bool is_shared; /* it is in a function that this one jumps to, and that others may call */
};

/*
 * The stack pointer is the same at the entry and at the return of one call, unless it is Go and
 * the stack has moved. An instruction before @first_target runs at most once in a call.
 */
struct function_edges {
	u64 entry;	  /* in Go, after the stack check, which reruns when the stack grows */
	u64 first_target; /* the lowest address from @entry on that is jumped to, or ~0 */
	VEC(struct function_return) returns;
	bool can_escape; /* it may jump into another file, where its return is not seen */
};

/* @size may be 0 if it is unknown. The caller frees @edges->returns, even after a failure. */
int function_find_edges(struct binary *binary, u64 address, u64 size, struct function_edges *edges);

/*
 * The branch with which a Go function checks its stack, or else @address. The arguments are still
 * in place there, and the kernel emulates a branch where it would single-step the first
 * instruction, at several times the cost. Either runs again if the stack has to grow.
 */
u64 go_stack_check(const struct binary *binary, u64 address);
