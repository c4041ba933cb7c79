/* SPDX-License-Identifier: MIT */
/* The kernel's table of spans that have begun, from which only we remove those that never end. */
#pragma once

#include <bpf/libbpf.h>

/* Once it is seven eighths full, evicts the oldest until a quarter is free. */
int open_spans_sweep(const struct bpf_map *map);

/* At the end of the run: counts all that are left as unpaired. */
int open_spans_abandon(const struct bpf_map *map, const struct bpf_map *seats);
