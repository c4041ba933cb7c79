/* SPDX-License-Identifier: MIT */
/* Named frames. Each is stored once and for the whole run, so they are compared by address. */
#pragma once

#include "util/map.h"

/* Past either limit, new names all become one "[other]". */
#define FRAMES_MAX 30000
#define FRAME_NAMES_BYTES (3 << 20)
#define FRAME_NAME_MAX 512

enum frame_kind {
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_SCRIPT,  /* named by a runtime's frame reader */
	FRAME_JIT,     /* named by a perf map */
	FRAME_UNKNOWN, /* with no name but that of its file, or none at all */
	FRAME_MARK,    /* no frame: a thread's name, or where a stack is cut */
};

/* Its texts are untrusted bytes. One that was over FRAME_NAME_MAX ends in "…". */
struct frame {
	enum frame_kind kind;
	u32 line; /* 0 if unknown */
	const char *function;
	const char *file; /* of the source; empty if unknown */
	char name[];	  /* as it is printed: the function, and then any file */
};

/* A set of frames. All zeroes is an empty one. */
struct frames {
	struct map map;
	size_t bytes;
};

/* Finds or adds a frame. Never NULL. */
const struct frame *frame_get_at(struct frames *frames, enum frame_kind kind, const char *function,
				 const char *file, u32 line);

static inline const struct frame *frame_get(struct frames *frames, enum frame_kind kind,
					    const char *function)
{
	return frame_get_at(frames, kind, function, "", 0);
}

void frames_free(struct frames *frames);
