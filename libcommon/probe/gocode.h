/* SPDX-License-Identifier: MIT */
/*
 * What Go's function table (pclntab) says of one instruction. The table is read from the file a few
 * bytes at a time, so callers should cache the answers.
 */
#pragma once

#include "probe/source.h"

enum go_role {
	GO_NONE, /* the address is not in Go's code */
	GO_PLAIN,
	GO_OUTERMOST,	  /* begins a goroutine, a thread, or a run of the scheduler */
	GO_INJECTED,	  /* a signal handler made it look called by the interrupted instruction */
	GO_MORESTACK,	  /* left the goroutine's stack in order to grow it, or to yield */
	GO_SYSTEM_STACK,  /* left the goroutine's stack in order to call a function */
	GO_MOVES_POINTER, /* sets the stack pointer in some other way that the table omits */
};

struct go_frame {
	enum go_role role;
	u32 size; /* how far the function has lowered the stack pointer */
};

struct go_frame go_frame_at(struct binary *binary, u64 address);

/* As dwarf_places_each(). */
void go_places_each(struct binary *binary, u64 address, place_visitor *visit, void *data);
