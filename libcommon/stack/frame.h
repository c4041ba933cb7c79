/* SPDX-License-Identifier: MIT */
/* Named frames. Each exists once and for the whole run, so they are compared by address. */
#pragma once

#include "util/base.h"

/* Past either limit, new names all become one "[other]". */
#define FRAMES_MAX 30000
#define FRAME_NAMES_BYTES (3 << 20)
#define FRAME_NAME_MAX 512

enum frame_kind {
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_JAVASCRIPT,
	FRAME_JIT,     /* named by a perf map */
	FRAME_UNKNOWN, /* with no name but that of its file, or none at all */
	FRAME_MARK,    /* no frame: a thread's name, or where a stack is cut */
};

struct frame {
	enum frame_kind kind;
	char name[]; /* untrusted bytes; one that was too long ends in "…" */
};

/* Never NULL. */
const struct frame *frame_get(enum frame_kind kind, const char *format, ...) __printf(2, 3);
void frames_free(void);
