/* SPDX-License-Identifier: MIT */
/*
 * Where data goes. Lines are gathered in one buffer and written without blocking, so that a slow
 * reader holds events back in the kernel, where their loss is counted, and stalls nothing else.
 */
#pragma once

#include "cli/options.h"
#include "util/buf.h"

#define SLOWER_UNSET (~0ULL)

struct output_settings {
	const char *path;
	const char *metrics, *timeline; /* the paths of two more outputs, or NULL */
	bool json;
	bool is_exclusive; /* as with JSON, nothing else may write where the data goes */
	bool timestamp;
	bool milliseconds;
	u64 slower;	/* nanoseconds, or SLOWER_UNSET */
	u64 max_events; /* or 0 */
};

extern struct output_settings output;
extern const struct opt output_options[];

/* Opens the file of -o, if there is one. It stays as it was until output_begin(). */
int output_open(void);

/* The run has started, so what the file held before may go. */
int output_begin(void);
int output_fd(void);

/* Notes that @option writes to the descriptor @file. Fails if another output is the same file. */
int output_register(const char *option, int file);

/* Append whole lines to it. */
struct buf *output_buf(void);

/* Writes what the reader takes at once. Returns whether that was everything. */
bool output_flush(void);

/* Whether to produce more now. Flushes if much is waiting. */
bool output_has_room(void);

/* For a long report at the end of a run: waits for the reader, rather than hold it all. */
void output_wait_for_room(void);

/* The reader has gone or a write has failed; output_close() tells which. */
bool output_is_broken(void);

/*
 * Writes the rest, waiting if it must. A reader that has left is no failure. If nothing was
 * written and output_begin() was not called, a file is left as it was found.
 */
int output_close(void);
