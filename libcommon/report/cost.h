/* SPDX-License-Identifier: MIT */
/*
 * An estimate of the CPU time that tracing costs the target. BPF programs count each *expense*: a
 * trap, or another hook that runs in a traced thread. Each kind has a low and a high cost.
 */
#pragma once

#include "bpf/include/expense.h"
#include "util/buf.h"

struct cost {
	u64 low_ns, high_ns;
};

/* Of what was counted over @duration. */
struct cost cost_of(const u64 expenses[EXPENSE_COUNT], u64 duration);

/* A line on stderr, unless nothing was counted. */
void cost_print(struct cost cost);

/* Appends the estimate and the counts to a JSON object. */
void cost_put_members(struct buf *out, struct cost cost, const u64 expenses[EXPENSE_COUNT]);
