/* SPDX-License-Identifier: MIT */
/* What spanlat prints. */
#pragma once

#include "bpf/include/readings.h"
#include "bpf/include/origin.h"
#include "report/series.h"

/* @by is ignored without --by. @metric is an enum span_metric. */
int report_add(const struct value *name, const struct value *by, u8 metric,
	       const struct cell_count *counted);
int report_histograms(const struct period *period);

/* @args has a value for each of options.args. */
void report_span(const struct origin *origin, const struct value *name, u64 duration,
		 const struct gains *gains, const struct value *args);

void report_free(void);
