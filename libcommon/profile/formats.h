/* SPDX-License-Identifier: MIT */
/* The file formats of a profile. Each function writes a linked profile to the output. */
#pragma once

#include "profile/profile.h"

struct baseline;

/* With a @baseline, which may be NULL, the colours show the change from it. */
void write_svg(const struct profile *profile, const char *title, struct baseline *baseline);
int write_pprof(const struct profile *profile, const char *title);
void write_folded(const struct profile *profile);

/* Appends the name that @frame has in a folded file. */
void folded_put_name(struct buf *out, const struct frame *frame);
