// SPDX-License-Identifier: MIT
/* Runs at each tick of a timer, and samples the stack if a traced thread is running. */
#define SAMPLES_PACKED

#include "bpf/stack/wordcache.bpf.h" /* first, so that the walkers use it */

#include "bpf/stack/sample.bpf.h"

static __always_inline bool is_ring_half_full(void)
{
	return bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) >
	       bpf_ringbuf_query(&events, BPF_RB_RING_SIZE) / 2;
}

/* The cookie is SAMPLE_DENSE or 0. A tick counts against a burst's limit if the result is not 0. */
SEC("perf_event")
int on_tick(void *ctx)
{
	bool is_dense = bpf_get_attach_cookie(ctx);
	struct sample *sample;
	long size;

	if (!is_traced(current_pid()))
		return is_dense;
	count_expense(EXPENSE_TIMER_SAMPLE);
	if (is_dense && is_ring_half_full())
		return is_dense;
	forget_cached_words();
	sample = sample_take(bpf_ktime_get_ns());
	if (!sample) {
		count(COUNTER_LOST);
		return is_dense;
	}
	sample->record.kind = SAMPLE_TIMED | (is_dense ? SAMPLE_DENSE : 0);
	size = is_dense ? 0 : bpf_get_stack(ctx, sample->kernel, sizeof(sample->kernel), 0);
	sample->kernel_depth = size > 0 ? size / sizeof(__u64) : 0;
	if (!sample_send_packed(sample))
		count(COUNTER_LOST);
	return is_dense;
}
