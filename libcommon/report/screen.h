/* SPDX-License-Identifier: MIT */
/*
 * Frames that replace each other on a terminal. No mode of the terminal is ever changed, so there
 * is nothing to restore however the run ends, and the last frame stays to be read.
 */
#pragma once

#include <sys/ioctl.h>

#include "util/base.h"

/* The last frame. All zeroes is a screen with none. */
struct screen {
	struct winsize size;
	size_t start; /* in the output's buffer */
	size_t height;
	u64 messages; /* how many had been logged before it */
};

/* Whether the output is a terminal on which the cursor can be moved. */
bool screen_is_live(void);

/* Returns how many lines may be put in output_buf() before screen_end(): any number in a pipe. */
size_t screen_begin(struct screen *screen);

/* Cuts the frame's lines to the terminal's width. */
void screen_end(struct screen *screen);
