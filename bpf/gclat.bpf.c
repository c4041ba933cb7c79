// SPDX-License-Identifier: MIT
/* Collections are rare enough to pair in user space, where each runtime's recipe is plain C. */
#include "sample.bpf.h"
#include "site.bpf.h"

SEC("uprobe")
int gc_hook(void *ctx)
{
	const struct site_spec *spec = site_enter(ctx);
	__u64 now = bpf_ktime_get_ns();

	if (spec && env.wants_stacks && spec->sends_stack)
		stack_send(now);
	return forward_hit_at(ctx, spec, now);
}
