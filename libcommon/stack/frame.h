/* SPDX-License-Identifier: MIT */
/* Named frames. Each is stored once and for the whole run, so they are compared by address. */
#pragma once

#include "util/buf.h"
#include "util/map.h"

/* Past either limit, new functions all become one "[other]". */
#define FRAMES_MAX 100000
#define FRAME_NAMES_BYTES (16 << 20)

/* Past this many, a frame at a new line has only its function. */
#define FRAME_PLACES_MAX 200000
#define FRAME_NAME_MAX 512

enum frame_kind {
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_GO,

	/* Scripts: the functions that a runtime's frame reader names. */
	FRAME_JAVASCRIPT,
	FRAME_PYTHON,
	FRAME_RUBY,
	FRAME_PHP,
	FRAME_JAVA,

	FRAME_JIT,     /* named by a perf map */
	FRAME_UNKNOWN, /* with no name but that of its file, or none at all */
	FRAME_MARK,    /* no frame: a thread's name, or where a stack is cut */
};

static inline bool frame_kind_is_script(enum frame_kind kind)
{
	return kind >= FRAME_JAVASCRIPT && kind < FRAME_JIT;
}

/* Its texts are untrusted bytes. One that was over FRAME_NAME_MAX ends in "…". */
struct frame {
	enum frame_kind kind;
	u32 line; /* 0 if unknown */
	const char *function;
	const char *file; /* of the source; empty if unknown */
	const char *name; /* when lines are not shown: the function, and then a script's file */
	const struct frame *merged; /* stands for all frames of this kind and name; has no line */
	bool is_in_program; /* of a merged native frame: in an executable that is no runtime */
};

/* A set of frames. All zeroes is an empty one. */
struct frames {
	struct map functions; /* the merged frames */
	struct map places;    /* the others */
	struct map files;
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

void frame_mark_in_program(const struct frame *frame);

/* Appends "function file:line", or as much of that as is known, unescaped. */
void frame_describe(struct buf *out, const struct frame *frame);

void frames_free(struct frames *frames);
