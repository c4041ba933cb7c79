// SPDX-License-Identifier: MIT
/* Runs at each tick of a CPU's timer, and samples the stack if a traced thread is running. */
#define SAMPLES_PACKED

#include "bpf/stack/wordcache.bpf.h" /* first, so that the walkers use it */

#include "bpf/stack/sample.bpf.h"

SEC("perf_event")
int on_tick(void *ctx)
{
	struct sample *sample;
	long size;

	if (!is_traced(current_pid()))
		return 0;
	forget_cached_words();
	sample = sample_take(bpf_ktime_get_ns());
	if (!sample) {
		count(COUNTER_LOST);
		return 0;
	}
	sample->record.kind = SAMPLE_TIMED;
	size = bpf_get_stack(ctx, sample->kernel, sizeof(sample->kernel), 0);
	sample->kernel_depth = size > 0 ? size / sizeof(__u64) : 0;
	if (!sample_send_packed(sample))
		count(COUNTER_LOST);
	return 0;
}
