// SPDX-License-Identifier: MIT
/* A link needs a program, even on a site that is there only for its semaphore. */
#include "bpf/include/common.bpf.h"

SEC("uprobe")
int never_runs(void *ctx)
{
	return 0;
}
