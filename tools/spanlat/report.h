/* SPDX-License-Identifier: MIT */
/* The last stage of spanlat: it prints histograms, and single spans. */
#pragma once

#include "runtime/stacks.h"
#include "span.h"
#include "trace/consumer.h"

#define REPORT_KEYS_MAX 500 /* fewer with counters */

/* @stacks is NULL without --stack. Returns NULL if memory runs out. */
struct report *report_new(struct session *session, struct stacks *stacks);

/* Adds a cell to a histogram. @by is ignored without --by. @metric is an enum span_metric. */
int report_add(struct report *report, const struct value *name, const struct value *by, u8 metric,
	       const struct cell_count *counted);

/* If it is as slow as --slower asks, prints it and adds it to the --timeline. */
void report_span(struct report *report, const struct span *span);

/* Prints the JSON of a span that is open at @now. @where is as row_event()'s stack. */
void report_open_span(const struct span *span, u64 now, struct value where);

/* Whether a span whose name matches @glob has been added. */
bool report_has_span(const struct report *report, const char *glob);

/* Says that spans are timed between two traps into the BPF @program, whose cost they include. */
void report_note_traps(struct report *report, int program);
