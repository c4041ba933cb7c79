/* SPDX-License-Identifier: MIT */
/* What a profiler prints to stderr at the end of a run. */
#pragma once

#include "profile/profile.h"

/*
 * Says how busy the target was, counting @lost samples too, and lists its hottest functions.
 * Returns false if there were too few samples to list any.
 */
bool summary_print(const struct profile *profile, u64 lost);

/*
 * Appends @frame's function and where it is, in at most @width characters: without the arguments
 * of templates, the file's directories, and if need be the start of the name.
 */
void summary_put_name(struct buf *out, const struct frame *frame, size_t width);
