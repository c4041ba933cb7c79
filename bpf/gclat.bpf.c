// SPDX-License-Identifier: MIT
/* Collections are rare enough to pair in user space, where each runtime's recipe is plain C. */
#include "site.bpf.h"

SEC("uprobe")
int gc_hook(void *ctx)
{
	return forward_hit(ctx);
}
