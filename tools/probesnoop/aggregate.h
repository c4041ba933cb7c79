/* SPDX-License-Identifier: MIT */
/* --count and --hist. */
#pragma once

#include "trace/kernel_hist.h"

/* Sized for the options. */
struct tally *aggregate_tally(void);

int aggregate_report(const struct period *period);
void aggregate_free(void);
