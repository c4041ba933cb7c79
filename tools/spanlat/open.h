/* SPDX-License-Identifier: MIT */
/* Upkeep of the BPF maps of open spans. Only user space removes those that never end. */
#pragma once

#include <bpf/libbpf.h>

#include "util/base.h"

struct open_spans {
	struct bpf_map *table, *thread_spans, *overflows;
	u64 swept_at;
	u64 overflows_seen;
};

/* Before @object is loaded: sizes its table for @limit spans of @size bytes. */
int open_spans_prepare(struct open_spans *spans, struct bpf_object *object, u32 limit, u32 size);

/*
 * Call it at each tick. It acts once a second, and whenever a program has found the table full: if
 * the table is seven eighths full, it evicts the oldest spans until a quarter is free.
 */
int open_spans_sweep(struct open_spans *spans);

/* At the end of the run: counts all that are left as unpaired. */
int open_spans_abandon(const struct open_spans *spans);
