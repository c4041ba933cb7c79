/* SPDX-License-Identifier: MIT */
/* spanlat --why: the stages that explain each span, and the report of causes. */
#pragma once

#include "open.h"
#include "report.h"

/* @stacks gets those of --stack, if it has a take(). Returns NULL if memory runs out. */
struct span_why *span_why_new(struct session *session, struct report *spans,
			      struct stack_sink stacks);

/* @tag is that of the span's kind. A span that begins has no end, and no arguments of its end. */
void span_why_begin(struct span_why *why, struct span *span, u32 tag);
void span_why_end(struct span_why *why, struct span *span, u32 tag);

/* Forgets the spans that the kernel has given up. Call it at each tick, and before each report. */
int span_why_sweep(struct span_why *why, const struct open_spans *kernel, bool is_forced);
