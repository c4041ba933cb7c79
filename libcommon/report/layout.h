/* SPDX-License-Identifier: MIT */
/* Histograms as text. With @is_time the values are nanoseconds, shown in the chosen unit. */
#pragma once

#include "report/hist.h"
#include "util/buf.h"

/* "samples 100 min 62.49ms max 67.50ms mean ... p99 67.10ms", and a newline. */
void layout_summary(struct buf *out, const struct hist *hist, bool is_time);

/* A row for each power of two: "[32, 64)    2 |@@@@    |". */
void layout_log2(struct buf *out, const struct hist *hist, bool is_time);

/* Up to @row_count equal steps from the minimum to p99 and one for the rest, with percentiles. */
void layout_linear(struct buf *out, const struct hist *hist, bool is_time, unsigned int row_count);
