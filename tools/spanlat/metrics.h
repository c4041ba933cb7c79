/* SPDX-License-Identifier: MIT */
/* What is measured of a span, by the numbers in bpf/spanlat/spanlat.h. */
#pragma once

#include "report/series.h"
#include "bpf/spanlat/spanlat.h"

const struct metric *metric_of(u8 number);
