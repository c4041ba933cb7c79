/* SPDX-License-Identifier: MIT */
/* Names the frames that Ruby's walker copied, by reading the process's heap. */
#pragma once

#include "bpf/runtime/ruby_layout.h"
#include "process/memory.h"
#include "stack/frame.h"

struct ruby_heap {
	const struct ruby_offsets *offsets;
	struct memory memory;
	u64 symbol_table; /* the address of ruby_global_symbols, or 0; it names C methods */
	struct map names; /* a cache, from a script frame to its frame */
};

/* Searches the data from @start to @end for the symbol table. Returns its address, or 0. */
u64 ruby_find_symbol_table(const struct ruby_heap *heap, u64 start, u64 end);

/* Never NULL: what cannot be read is "[Ruby]". With a program counter of 0 there is no line. */
const struct frame *ruby_frame(struct ruby_heap *heap, struct frames *frames,
			       const struct script_frame *script);
