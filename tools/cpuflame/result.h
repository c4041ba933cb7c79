/* SPDX-License-Identifier: MIT */
/* What cpuflame makes of its profile: a file in the chosen format, and a summary. */
#pragma once

#include "profile/baseline.h"

enum format {
	FORMAT_SVG,
	FORMAT_FOLDED,
	FORMAT_PPROF
};

extern struct result_settings {
	int format; /* enum format, or -1 until it is chosen */
	bool keeps_lines;
	const char *diff; /* the path of a baseline, or NULL */
} result_settings;

extern const char *const format_names[];

/* Chooses the format and the output's path, and reads any baseline. */
int result_prepare(struct profile *profile, struct baseline *baseline);

/* Writes the finished @profile, and prints its summary. */
int result_write(struct profile *profile, struct baseline *baseline, struct buf *title);
