/* SPDX-License-Identifier: MIT */
/*
 * For --stack: the stack of a client's write. Its time is also in the write's record, and that is
 * how user space pairs the two.
 */
#pragma once

#include "bpf/stack/sample.bpf.h"

/* A stack is far larger than the write, and must not crowd out the records of the traffic. */
static __always_inline void send_stack_of_write(__u64 time)
{
	if (bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) <=
	    bpf_ringbuf_query(&events, BPF_RB_RING_SIZE) / 2)
		stack_send(time);
}
