/* SPDX-License-Identifier: MIT */
/*
 * The quick path for the two usual spans, a pair on one thread and the SDK's, when there is no
 * --by, --args or -e. The general path takes some twenty hash lookups and helper calls, which add
 * half to the cost of the traps. This one uses arrays, and falls back on a collision or anything
 * unusual.
 */
#pragma once

#include "bpf/spanlat/open.bpf.h"
#include "bpf/include/tally.bpf.h"

#define KNOWN_NAMES 1024
#define NAME_WORDS 7

/* An entry holds the innermost span of one thread and kind. Outer ones are in open_spans. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, THREAD_SPANS);
	__type(key, __u32);
	__type(value, struct thread_span);
} thread_spans SEC(".maps");

/* Caches the series of an SDK span's name. The label is written last; the tool empties it. */
struct known_name {
	union name_label {
		struct {
			__u32 series; /* or UNWANTED */
			__u16 len, is_literal;
		};
		__u64 bits;
	} label;
	__u64 words[NAME_WORDS];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, KNOWN_NAMES);
	__type(key, __u32);
	__type(value, struct known_name);
} known_names SEC(".maps");

static __always_inline void tally_latency(__u32 series, __u64 duration)
{
	if (!tally_add(series, METRIC_LATENCY, duration))
		count(COUNTER_LOST);
}

/* Process and thread ids have 22 bits. */
static __always_inline __u64 span_owner(__u32 tag)
{
	return (((__u64)host_pid() << 22) + host_tid()) * KINDS_MAX + tag;
}

static __always_inline struct thread_span *thread_span_of(__u64 owner)
{
	__u32 place = (owner * GOLDEN >> 32) % THREAD_SPANS;

	return bpf_map_lookup_elem(&thread_spans, &place);
}

/* Each of the quick_ functions returns whether it has dealt with the hit. */
static __always_inline bool quick_begin(struct thread_span *span, __u64 owner, __u64 stack_pointer)
{
	if (__sync_val_compare_and_swap(&span->owner, 0, owner))
		return false;
	span->stack_pointer = stack_pointer;
	span->start = bpf_ktime_get_ns();
	return true;
}

static __always_inline bool quick_end(struct thread_span *span, __u64 owner, __u64 stack_pointer,
				      const struct site_spec *spec, __u64 now)
{
	__u64 duration = now - span->start;

	if (span->owner != owner || is_to_be_sent(duration))
		return false;
	/* If a longjmp skipped its end, unwind() must handle it. */
	if (spec->role & SPAN_HAS_ID ? span->stack_pointer != stack_pointer :
				       span->stack_pointer < stack_pointer)
		return false;
	WRITE_ONCE(span->owner, 0); /* the branches above keep it after the reads */
	tally_latency(series_of_tag(spec->tag), duration);
	return true;
}

/* Moves this thread's span of the site's kind from thread_spans, if it is there, to open_spans. */
__verified_once int leave_quick_path(const struct site_spec *spec, __u32 slot)
{
	struct scratch *scratch = scratch_in(slot);
	__u64 owner = span_owner(spec ? spec->tag : 0);
	struct thread_span *span = thread_span_of(owner);
	struct span_key key = {};

	if (!spec || !scratch || !span || span->owner != owner)
		return 0;
	key.pid = current_pid();
	key.tid = current_tid();
	key.kind = spec->tag;
	key.id = spec->role & SPAN_HAS_ID ? span->stack_pointer : 0;
	*(struct open_span *)scratch->data = (struct open_span){
		.start = span->start,
		.stack_pointer = span->stack_pointer,
		.series = series_of_tag(spec->tag),
	};
	__sync_lock_test_and_set(&span->owner, 0);
	return push(&key, slot);
}

static __always_inline struct known_name *known_name_of(const __u64 *words)
{
	__u64 hash = 0;
	__u32 place;

#pragma unroll
	for (int i = 0; i < NAME_WORDS; i++)
		hash = hash * 31 + words[i];
	place = ((hash ^ hash >> 32) * GOLDEN >> 32) % KNOWN_NAMES;
	return bpf_map_lookup_elem(&known_names, &place);
}

/*
 * Caches the @series of a name. That is the @literal if it is not 0 (see quick_whole()), or else
 * the text in the key at the start of the scratch slot.
 */
__verified_once int remember_name(__u32 slot, __u32 series, __u64 literal)
{
	const struct scratch *scratch = scratch_in(slot);
	__u64 words[NAME_WORDS] = { literal };
	union name_label label = { .len = -1 };
	struct known_name *known;
	const struct item *item;

	if (!scratch)
		return 0;
	item = (const void *)((const struct tally_key *)scratch->data)->items;
	if (item->type != ITEM_TEXT || item->is_cut || (!literal && item->len > sizeof(words)))
		return 0;
	if (!literal)
		__builtin_memcpy(words, (const __u64 *)item->data, sizeof(words));
	known = known_name_of(words);
	if (!known || known->label.bits ||
	    __sync_val_compare_and_swap(&known->label.bits, 0, label.bits))
		return 0;
	__builtin_memcpy(known->words, words, sizeof(words));
	label = (union name_label){ .series = series, .len = item->len, .is_literal = !!literal };
	__sync_lock_test_and_set(&known->label.bits, label.bits);
	return 0;
}

/* The context cannot be indexed, but a copy can. */
struct registers {
	__u64 words[REGISTER_COUNT];
};

static __always_inline __u64 quick_operand(const struct registers *registers,
					   const struct operand *operand)
{
	__u64 number = operand->base;

	return is_at_most(&number, REGISTER_COUNT - 1) ? registers->words[number] : operand->offset;
}

/*
 * Counts a span that the SDK timed. A name in the file's .rodata is not read: its site and offset
 * identify it, and are returned as @literal. Not inlined, to keep its stack apart from
 * any_edge()'s.
 */
static __noinline bool quick_whole(const volatile __u64 *ctx, const struct site_spec *spec,
				   __u32 site, __u64 *literal)
{
	__u64 words[NAME_WORDS] = {}, duration, name, len, place, differences = 0;
	const struct known_name *known;
	struct registers registers;
	union name_label label;

#pragma unroll
	for (int i = 0; i < REGISTER_COUNT; i++)
		registers.words[i] = ctx[i];
	duration = quick_operand(&registers, &spec->fetches[FETCH_ID].operand);
	name = quick_operand(&registers, &spec->fetches[FETCH_NAME].operand);
	len = quick_operand(&registers, &spec->fetches[FETCH_NAME].length);
	place = name - registers.words[REGISTER_IP] - spec->constants_at;
	if (place < spec->constants_size)
		words[0] = *literal = (__u64)site << 32 | place;
	else if (!is_at_most(&len, sizeof(words)) || user_read(words, len, name))
		return false;
	known = known_name_of(words);
	if (!known || is_to_be_sent(duration))
		return false;
	label.bits = READ_ONCE(known->label.bits);
#pragma unroll
	for (int i = 0; i < NAME_WORDS; i++)
		differences |= words[i] ^ READ_ONCE(known->words[i]);
	if (differences || label.len != len || label.is_literal != !!*literal || !label.series ||
	    READ_ONCE(known->label.bits) != label.bits)
		return false;
	if (label.series != UNWANTED)
		tally_latency(label.series, duration);
	return true;
}
