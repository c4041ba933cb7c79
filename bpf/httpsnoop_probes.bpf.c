// SPDX-License-Identifier: MIT
/* At the probes with which a program announces its own requests. User space pairs them. */
#include "site.bpf.h"

SEC("uprobe")
int on_probe(void *ctx)
{
	return forward_hit(ctx);
}
