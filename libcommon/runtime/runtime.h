/* SPDX-License-Identifier: MIT */
/* The table of language runtimes. Each has a folder beside this file, and a row in runtime.c. */
#pragma once

#include "util/base.h"

#define RUNTIME_COUNT 6

struct runtime {
	const char *name;		   /* in --runtime and in the output */
	const struct pause_reader *pauses; /* see runtime/hooks.h */
	const struct frame_reader *frames; /* see stack/reader.h; NULL if it has none */
};

/* A file belongs to the first whose pause reader recognises it. */
extern const struct runtime runtimes[RUNTIME_COUNT];
