// SPDX-License-Identifier: MIT
/* Sends every hit to user space with its arguments, for events rare enough to pair there. */
#include "bpf/include/site.bpf.h"
#include "bpf/stack/sample.bpf.h"

static __always_inline bool ring_is_nearly_full(void)
{
	return bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) >
	       bpf_ringbuf_query(&events, BPF_RB_RING_SIZE) / 4 * 3;
}

SEC("uprobe")
int forward_hit(void *ctx)
{
	const struct site_spec *spec = site_enter(ctx);
	__u64 now = bpf_ktime_get_ns();
	struct scratch *scratch;

	if (!spec || (spec->is_optional && ring_is_nearly_full()))
		return 0;
	if (env.wants_stacks && spec->sends_stack)
		stack_send(now);
	scratch = scratch_get();
	if (scratch) {
		hit_send(ctx, scratch, spec, 0, now);
		scratch_put(scratch);
	}
	return 0;
}
