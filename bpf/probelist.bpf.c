// SPDX-License-Identifier: MIT
/* Counts hits. A site's tag is the number of its probe. */
#include "bpf/include/site.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SITES_MAX);
	__type(key, __u32);
	__type(value, __u64);
} hits SEC(".maps");

SEC("uprobe")
int count_hit(void *ctx)
{
	const struct site_spec *spec = site_enter(ctx);
	__u64 *here;

	if (!spec)
		return 0;
	here = bpf_map_lookup_elem(&hits, &spec->tag);
	if (here)
		__sync_fetch_and_add(here, 1);
	else
		count(COUNTER_LOST);
	return 0;
}
