/* SPDX-License-Identifier: MIT */
/* The registers of one frame of a sample, and the two ways to get those of its caller. */
#pragma once

#include <elfutils/libdw.h>

#include "bpf/stack/sample.h"
#include "util/base.h"

/* Registers go by DWARF's numbers here. */
#ifdef __aarch64__
#define HAS_LINK_REGISTER true
enum {
	DWARF_FP = 29,
	DWARF_LINK,
	DWARF_SP,
	DWARF_REGISTERS
};
#else
#define HAS_LINK_REGISTER false
enum {
	DWARF_FP = 6,
	DWARF_SP,
	DWARF_LINK = 16,
	DWARF_REGISTERS
};
#endif

struct cursor {
	const struct sample *sample;
	u64 ip;
	u64 registers[DWARF_REGISTERS];
	u64 known;     /* a bit for each */
	bool is_exact; /* @ip is where it was interrupted, and not where a call returns to */
};

enum step {
	STEP_DONE,
	STEP_AT_ROOT,
	STEP_FAILED,
};

void cursor_init(struct cursor *cursor, const struct sample *sample);

/* The sample's link for the frame that the frame pointer is at, or NULL. */
const struct link *cursor_link(const struct cursor *cursor);

/*
 * Whether the frame pointer is on a chain of them. The links miss a chain that lies beyond code
 * with that register in other use, so the copy is asked too.
 */
bool cursor_is_at_frame(const struct cursor *cursor);

/* What it would return to if its function has made no frame. */
bool cursor_leaf_return(const struct cursor *cursor, u64 *address);

enum step step_by_rules(struct cursor *cursor, Dwarf_Frame *rules);
enum step step_by_frame_pointer(struct cursor *cursor);
