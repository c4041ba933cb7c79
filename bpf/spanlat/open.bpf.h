/* SPDX-License-Identifier: MIT */
/* The spans that have begun: a stack for each key. */
#pragma once

#include "bpf/include/site.bpf.h"
#include "bpf/spanlat/spanlat.h"

#define SINGLE_STEPS 256
#define HALVINGS 32

const volatile struct span_setup setup SEC(".rodata.setup");

#define is_to_be_sent(duration) (setup.slower != ~0ULL && (duration) >= setup.slower)

/* A sleepable program may not refer to the counters, even in code that never runs. */
#ifdef WITH_COUNTERS
#include "bpf/include/counters.bpf.h"
#define COUNTERS setup.counter_count
#else
static const __u32 no_counters;
#define COUNTERS no_counters
#define counters_read(...)
#define counter_gain(...) (void)0
#endif

/* The tool sets the size of its values. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, OPEN_SPANS_MAX);
	__uint(key_size, sizeof(struct span_key));
	__uint(value_size, sizeof(struct open_span));
} open_spans SEC(".maps");

/* How often that table was full. When this changes, the tool evicts old spans at once. */
__u64 overflows SEC(".data.overflows");

/* The key of a span that has @depth others around it, and one inside it. */
static __always_inline struct span_key outer_key(const struct span_key *key, __u32 depth)
{
	struct span_key outer = *key;

	outer.level = 1 + depth % SPAN_DEPTH_MAX;
	return outer;
}

static __always_inline bool store(const struct span_key *key, const struct open_span *span)
{
	if (!bpf_map_update_elem(&open_spans, key, span, BPF_ANY))
		return true;
	__sync_fetch_and_add(&overflows, 1);
	count(COUNTER_LOST);
	return false;
}

/*
 * Makes the span in the scratch slot the innermost, and sets its start if it has none. Like
 * pop(), it copies the key, because Linux 6.1 does not let a global function's argument be one.
 */
__verified_once int push(const struct span_key *given, __u32 slot)
{
	struct scratch *scratch = scratch_in(slot);
	const struct open_span *inner;
	struct open_span *span;
	struct span_key key;

	if (!given || !scratch)
		return 0;
	key = *given;
	span = (struct open_span *)scratch->data;
	span->depth = 0;
	inner = bpf_map_lookup_elem(&open_spans, &key);
	if (inner) {
		struct span_key outer = outer_key(&key, inner->depth);

		if (inner->depth >= SPAN_DEPTH_MAX && bpf_map_lookup_elem(&open_spans, &outer))
			count(COUNTER_EVICTED);
		span->depth = store(&outer, inner) ? inner->depth + 1 : 0;
	}
	if (!span->start)
		span->start = bpf_ktime_get_ns();
	counters_read(span->readings, COUNTERS);
	return store(&key, span);
}

/* Removes the innermost span, whose depth is @depth. */
__verified_once int pop(const struct span_key *given, __u32 depth)
{
	const struct open_span *span;
	struct span_key key, outer;

	if (!given)
		return 0;
	key = *given;
	outer = outer_key(&key, depth - 1);
	span = depth ? bpf_map_lookup_elem(&open_spans, &outer) : NULL;
	if (!span || span->depth != depth - 1)
		return bpf_map_delete_elem(&open_spans, &key);
	store(&key, span);
	return bpf_map_delete_elem(&open_spans, &outer);
}

struct unwinding {
	struct span_key key;
	__u64 stack_pointer;
	__u32 depth;
	__u32 low, high; /* the depths that are left to search */
	bool found;	 /* at the depth below @low */
};

/*
 * Searches the outer spans one by one, and then by bisection. Only recursion leaves that many open,
 * and then they are sorted by stack pointer.
 */
static long find_own_frame(__u32 step, struct unwinding *unwinding)
{
	__u32 depth =
		step < SINGLE_STEPS ? unwinding->high - 1 : (unwinding->low + unwinding->high) / 2;
	struct span_key outer = outer_key(&unwinding->key, depth);
	const struct open_span *span = bpf_map_lookup_elem(&open_spans, &outer);

	if (span && span->depth == depth && span->stack_pointer < unwinding->stack_pointer) {
		unwinding->high = depth;
	} else {
		unwinding->low = depth + 1;
		unwinding->found = span && span->stack_pointer == unwinding->stack_pointer;
	}
	return unwinding->low >= unwinding->high;
}

static long drop_innermost(__u32 step, const struct unwinding *unwinding)
{
	pop(&unwinding->key, unwinding->depth - step);
	count(COUNTER_UNPAIRED);
	return 0;
}

/*
 * A longjmp or an exception skips the ends of inner spans. They are known by having begun deeper
 * in the stack than this end, while a span around them began in this very frame.
 */
__verified_once int unwind(const struct span_key *key, __u32 depth, __u64 began_at)
{
	struct unwinding unwinding = { .depth = depth,
				       .high = depth,
				       .stack_pointer = register_read(REGISTER_SP) };

	if (!key || began_at >= unwinding.stack_pointer)
		return false;
	unwinding.key = *key;
	bpf_loop(SINGLE_STEPS + HALVINGS, find_own_frame, &unwinding, 0);
	if (unwinding.found)
		bpf_loop(depth + 1 - unwinding.low, drop_innermost, &unwinding, 0);
	return unwinding.found;
}

static __always_inline const struct open_span *innermost(const struct site_spec *spec,
							 const struct span_key *key)
{
	const struct open_span *span = bpf_map_lookup_elem(&open_spans, key);

	if (span && span->depth && !(spec->role & SPAN_HAS_ID) &&
	    unwind(key, span->depth, span->stack_pointer))
		return bpf_map_lookup_elem(&open_spans, key);
	return span;
}
