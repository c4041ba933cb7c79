/* SPDX-License-Identifier: MIT */
/* The source of spans: the user-space half of bpf/spanlat/spanlat.bpf.c. */
#pragma once

#include "trace/source.h"

#define SPAN_PROGRAM "span_edge"

extern struct source span_source;
