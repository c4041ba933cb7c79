/* SPDX-License-Identifier: MIT */
/*
 * The stack of a write: for --stack of each that a client makes, and for --why of a sample of all.
 * Its time is also in the write's record, and that is how user space pairs the two.
 */
#pragma once

#include "bpf/stack/sample.bpf.h"

#define WRITE_SAMPLE_PERIOD 20000000ULL /* in nanoseconds, on average */
#define WRITE_SAMPLE_BURST 16		/* so that a quiet server has all of a request's sampled */

enum write_kind {
	WRITE_UNREAD,	   /* of a protocol that user space does not read */
	WRITE_ASKS_UNREAD, /* the same, by a client over TCP */
	WRITE_ASKS,
	WRITE_ANSWERS,
};

const volatile bool takes_each_stack, samples_stacks;

__u64 samples_paid_until;

static __always_inline bool may_sample(__u64 time)
{
	return samples_stacks &&
	       samples_paid_until <= time + WRITE_SAMPLE_BURST * WRITE_SAMPLE_PERIOD;
}

static __always_inline bool is_sampled(__u64 time)
{
	__u64 paid_until = samples_paid_until;

	if (!may_sample(time))
		return false;
	/* With a fixed period, the same write of each request could be chosen every time. */
	samples_paid_until = (paid_until > time ? paid_until : time) +
			     bpf_get_prandom_u32() % (2 * WRITE_SAMPLE_PERIOD);
	return true;
}

/* A stack is far larger than the write, and must not crowd out the records of the traffic. */
static __always_inline void send_stack_of_write(enum write_kind kind, __u64 time)
{
	if (kind != WRITE_UNREAD &&
	    ((takes_each_stack && kind == WRITE_ASKS) || is_sampled(time)) &&
	    bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) <=
		    bpf_ringbuf_query(&events, BPF_RB_RING_SIZE) / 2)
		stack_send(time);
}

/* Spares a write the search for its kind. */
static __always_inline bool may_want_stack(__u64 time)
{
	return takes_each_stack || may_sample(time);
}
