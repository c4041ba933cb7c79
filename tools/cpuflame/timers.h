/* SPDX-License-Identifier: MIT */
/* A perf timer on each CPU that runs a BPF program. It does not tick while the CPU is idle. */
#pragma once

#include <bpf/libbpf.h>

#include "util/vec.h"

typedef VEC(struct bpf_link *) timers_t;

/* @frequency is in hertz. Call timers_stop() even if this fails. */
int timers_start(timers_t *timers, const struct bpf_program *program, u64 frequency);
void timers_stop(timers_t *timers);
