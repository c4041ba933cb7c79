/* SPDX-License-Identifier: MIT */
/* Names the frames that CPython's walker has copied, from the process's code objects. */
#pragma once

#include "bpf/stack/sample.h"
#include "runtime/python/layout.h"
#include "stack/frame.h"

struct python_heap {
	const struct python_build *build;
	struct memory memory;
	struct frames *frames;
	struct map *cache; /* of frames that were named before; processes can share one */
};

/*
 * The function, file and line; "[Python]" if the code object is gone or damaged; or NULL for a
 * frame that the interpreter inserts for its own use.
 */
const struct frame *python_frame(const struct python_heap *heap, const struct script_frame *script);
