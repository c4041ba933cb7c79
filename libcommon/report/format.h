/* SPDX-License-Identifier: MIT */
/* Times and durations as text. */
#pragma once

#include "util/buf.h"

/* Four significant digits in whichever unit fits: 926.3µs, 62.49ms, 5.000s. */
void format_duration(struct buf *out, double ns);

/*
 * In the unit that -m chose, so that a column of them can be compared by eye. One that would be
 * wider than ten characters is in seconds.
 */
void format_fixed_duration(struct buf *out, u64 ns);
u64 format_unit_ns(void);
const char *format_unit_suffix(void); /* "µs" or "ms" */
const char *format_unit_name(void);   /* "us" or "ms" */

/* A monotonic time as local 14:03:07.123456, and as RFC 3339 in UTC with nanoseconds. */
void format_time_of_day(struct buf *out, u64 time);
void format_rfc3339(struct buf *out, u64 time);

/* The fewest digits that read back as the same double, or float: 0.1, not 0.10000000149011612. */
void format_real(struct buf *out, double real, bool is_single);
