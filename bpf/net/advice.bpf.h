/* SPDX-License-Identifier: MIT */
/* Which bytes of a connection need not be copied. */
#pragma once

#include "bpf/include/common.bpf.h"
#include "bpf/net/stream.h"

#define STEPS_MAX 4096 /* of one call; each takes one iovec or PIECE_BYTES */
#define TAIL_SIZE 256

struct advice advice[ADVICE_SLOTS];

static __always_inline bool is_advised_to_drop(__u32 id)
{
	return advice[id % ADVICE_SLOTS].drop == id;
}

static __always_inline bool is_known_server(__u32 id)
{
	return advice[id % ADVICE_SLOTS].server == id;
}

static __always_inline bool has_advice_to_skip(__u32 id, __u8 direction)
{
	return advice[id % ADVICE_SLOTS].skip_until[direction & 1] >> 32 == id;
}

static __always_inline __u32 advised_skip(__u32 id, __u8 direction, __u64 offset)
{
	__u64 *slot = &advice[id % ADVICE_SLOTS].skip_until[direction & 1];
	__u64 word = READ_ONCE(*slot);
	__s32 skip = word - offset;

	if (word >> 32 != id)
		return 0;
	if (skip > 0)
		return skip;
	*slot = 0; /* or it would hold again when the offset wraps */
	return 0;
}

/*
 * How many of a buffer's remaining @left bytes not to copy. When the ring is half full, that is all
 * but the tail: the middle of a large buffer is nearly always a body, where a gap does no harm,
 * whereas a full ring would lose the start of other messages.
 */
static __always_inline __u64 middle_to_skip(__u64 left)
{
	if (left <= PIECE_BYTES || bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) <=
					   bpf_ringbuf_query(&events, BPF_RB_RING_SIZE) / 2)
		return 0;
	return left - TAIL_SIZE;
}
