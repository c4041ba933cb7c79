/* SPDX-License-Identifier: MIT */
/* Recognises CPython in an executable or in libpython, and gives its offsets. */
#pragma once

#include "bpf/runtime/python_layout.h"
#include "probe/binary.h"
#include "process/memory.h"

struct python_build {
	struct python_layout layout; /* with the link-time address of _PyRuntime, and no slot */
	bool is_free_threaded;
};

/* NULL if the file is not CPython, or (with a warning) is a release whose offsets are unknown. */
const struct python_build *python_build_of(struct binary *binary);

/*
 * Sets the state_slot of a running process's @layout, if its C library has such a slot. Returns
 * false if the process has no thread state yet.
 */
bool python_find_slot(const struct memory *memory, struct python_layout *layout);
