/* SPDX-License-Identifier: MIT */
/*
 * Frames that replace each other on a terminal. No mode of the terminal is ever changed, so there
 * is nothing to restore however the run ends, and the last frame stays to be read.
 */
#pragma once

#include "util/base.h"

/* Whether the output is a terminal on which the cursor can be moved. */
bool screen_is_live(void);

/* Returns how many lines may be put in output_buf() before screen_end(): any number in a pipe. */
size_t screen_begin(void);

/* Cuts the frame's lines to the terminal's width. */
void screen_end(void);
