// SPDX-License-Identifier: MIT
/* The one copy of the skeleton of bpf/core/hits.bpf.c. */
#include "trace/hits.h"

#include "bpf/include/shared.h"
#include "util/base.h"

#include "hits.skel.h"

void *hits_open(void *context __maybe_unused)
{
	return hits_bpf__open();
}
