/* SPDX-License-Identifier: MIT */
/* The source of spans: the user-space half of bpf/spanlat.bpf.c. */
#pragma once

#include "trace/source.h"

extern struct source span_source;
