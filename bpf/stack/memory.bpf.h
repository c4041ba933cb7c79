/* SPDX-License-Identifier: MIT */
/* Reads the memory of the thread that is being sampled; see sample.bpf.h for @task. */
#pragma once

#include "bpf/include/common.bpf.h"

/* Fills @to with zeroes if it fails. */
static __always_inline bool read_user(void *task, void *to, __u32 size, __u64 from)
{
#ifdef SAMPLES_OTHER_TASKS
	return !bpf_copy_from_user_task(to, size, (void *)from, task, 0);
#else
	return !bpf_probe_read_user(to, size, (void *)from);
#endif
}
