/* SPDX-License-Identifier: MIT */
/* The registers of one frame of a sample, and the ways to get those of its caller. */
#pragma once

#include <elfutils/libdw.h>

#include "bpf/stack/sample.h"
#include "util/base.h"

/* DWARF's register numbers. */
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
	u64 known;     /* a bit for each register that has a value */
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
 * Whether the frame pointer points into a chain of frames. The links stop at code that uses that
 * register for something else, so this also checks the stack's copy.
 */
bool cursor_is_at_frame(const struct cursor *cursor);

/* Reads a word of the sampled stack. False if the sample does not have it. */
bool cursor_read(const struct cursor *cursor, u64 address, u64 *value);

/* A return address without the signature that arm64 may add to it. */
u64 cursor_strip_signature(u64 address);

/* The return address, assuming that the function has not set up a frame. */
bool cursor_leaf_return(const struct cursor *cursor, u64 *address);

enum step step_by_cfi(struct cursor *cursor, Dwarf_Frame *rules);
enum step step_by_frame_pointer(struct cursor *cursor);

/* On x86-64, steps to the code that a signal interrupted, from where its handler returns to. */
enum step step_by_signal_context(struct cursor *cursor);
