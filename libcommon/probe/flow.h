/* SPDX-License-Identifier: MIT */
/* The control flow of a small x86-64 function, and which instructions write which registers. */
#pragma once

#include "bpf/include/operand.h"
#include "probe/code.h"

#define FLOW_STEPS_MAX 1024
#define FLOW_RETURNS_MAX 32

/* An instruction, with a copy of its text. */
struct flow_step {
	enum instruction_kind kind;
	u64 address, next, target, slot; /* as in struct instruction */
	char mnemonic[16];
	char operands[64];
	const struct flow_step *previous;  /* the one that can fall through to it, or NULL */
	const struct flow_step *jump;	   /* the first of those that jump to it, or NULL */
	const struct flow_step *next_jump; /* another with the same target as this one */
};

struct flow {
	u64 entry;
	size_t count;
	struct flow_step steps[FLOW_STEPS_MAX]; /* in the order of their addresses */
};

#define flow_for_each(each, flow)                                                                \
	for (const struct flow_step *each = (flow)->steps; each < (flow)->steps + (flow)->count; \
	     each++)

/*
 * Decodes all that can run from @address on, following jumps but not calls. Returns NULL unless
 * every path is known: for an indirect jump, instructions that overlap, a function beyond the
 * limits above, or another architecture. @size may be 0. The caller frees the result.
 */
struct flow *flow_read(const struct binary *binary, u64 address, u64 size);

const struct flow_step *flow_step_at(const struct flow *flow, u64 address);
bool flow_is_in_loop(const struct flow *flow, const struct flow_step *step);

/*
 * Whether @test holds for each instruction that can be the last before @step to write @reg. It gets
 * NULL for a path on which the register is unchanged since the entry.
 */
bool flow_all_writers(const struct flow *flow, const struct flow_step *step, enum x86_register reg,
		      bool (*test)(const struct flow *, const struct flow_step *,
				   const void *context),
		      const void *context);

/* Whether @operands, a format, gives exactly the step's text. */
__printf(3, 4) bool step_is(const struct flow_step *step, const char *mnemonic,
			    const char *operands, ...);

/* Iterates over the instructions that can run just before @step. Begins and ends with NULL. */
const struct flow_step *step_next_way_in(const struct flow_step *step, const struct flow_step *way);

/* Both are true if in doubt. A call is taken to follow the C convention. */
bool step_may_write(const struct flow_step *step, enum x86_register reg);
bool step_may_store(const struct flow_step *step);

/* Adds the bytes of stack that @step takes to @frame. False if that is not known. */
bool step_track_frame(const struct flow_step *step, s64 *frame);

/* Those values of the flags with which a branch is taken, as in bpf/include/branch.h; or 0. */
u16 branch_taken_with(const char *mnemonic);
