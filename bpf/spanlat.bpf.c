// SPDX-License-Identifier: MIT
/* Pairs the two ends of each span, and counts its duration in the kernel. */
#include "match.bpf.h"
#include "site.bpf.h"
#include "spanlat.h"
#include "tally.bpf.h"

#define UNWANTED (1U << 30)
#define UNWOUND_MAX 256

const volatile struct span_setup setup;
bool is_full;

/* The tool sets the size of its values. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, OPEN_SPANS_MAX);
	__uint(key_size, sizeof(struct span_key));
	__uint(value_size, sizeof(struct open_span));
} open_spans SEC(".maps");

static __always_inline struct item *name_item(struct scratch *scratch)
{
	return (struct item *)((struct tally_key *)scratch->data)->items;
}

struct name_search {
	struct scratch *scratch;
	bool found;
};

static long try_name(__u32 index, struct name_search *search)
{
	search->found = glob_matches(search->scratch, name_item(search->scratch),
				     &setup.names[index % SPAN_NAMES_MAX]);
	return search->found;
}

/* Of the name in the key that is being built. */
__verified_once int is_wanted(__u32 slot)
{
	struct name_search search = { scratch_in(slot) };

	if (!search.scratch || !setup.name_count)
		return true;
	if (name_item(search.scratch)->type != ITEM_TEXT) {
		count(COUNTER_LOST);
		return false;
	}
	bpf_loop(setup.name_count, try_name, &search, 0);
	return search.found;
}

/*
 * Returns UNWANTED for a name that the user did not ask for. Otherwise it returns the span's
 * series, unless that is not needed, which gives NO_SERIES.
 */
__verified_once int classify(__u32 slot, const struct site_spec *spec, int needs_series)
{
	struct scratch *scratch = scratch_in(slot);
	__u32 series, last = sizeof(struct tally_key);

	if (!scratch || !spec)
		return UNWANTED;
	tally_key_begin(scratch, spec->tag);
	if (spec->role & SPAN_HAS_NAME)
		item_append(scratch, &spec->fetches[FETCH_NAME]);
	if (spec->role & SPAN_HAS_BY) {
		last = scratch->at;
		item_append(scratch, &spec->fetches[FETCH_BY]);
	}
	series = needs_series ? series_find(scratch) : NO_SERIES;
	if (series)
		return series;
	if ((spec->role & SPAN_HAS_NAME) && !is_wanted(slot))
		return UNWANTED;
	return needs_series ? series_create(slot, last) : NO_SERIES;
}

static __always_inline bool key_init(const struct site_spec *spec, struct span_key *key)
{
	*key = (struct span_key){ .pid = current_pid(), .kind = spec->tag };
	if (!(spec->role & SPAN_ANY_THREAD))
		key->tid = current_tid();
	if (!(spec->role & SPAN_HAS_ID) || fetch_number(&spec->fetches[FETCH_ID], &key->id))
		return true;
	count(COUNTER_LOST);
	return false;
}

/* Where the span waits that has @depth others around it. */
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
	is_full = true;
	count(COUNTER_LOST);
	return false;
}

/*
 * Makes the span in the scratch slot the innermost, and starts its clock. Like pop(), it copies
 * the key, because Linux 6.1 does not let a global function's argument be one.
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
	span->start = bpf_ktime_get_ns();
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
	bool found;
};

static long find_own_frame(__u32 step, struct unwinding *unwinding)
{
	struct span_key outer = outer_key(&unwinding->key, unwinding->depth - 1 - step);
	const struct open_span *span =
		step < unwinding->depth ? bpf_map_lookup_elem(&open_spans, &outer) : NULL;

	unwinding->found = span && span->stack_pointer == unwinding->stack_pointer;
	return !span || span->stack_pointer >= unwinding->stack_pointer;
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
				       .stack_pointer = register_read(REGISTER_SP) };
	long steps;

	if (!key || began_at >= unwinding.stack_pointer)
		return false;
	unwinding.key = *key;
	steps = bpf_loop(UNWOUND_MAX, find_own_frame, &unwinding, 0);
	if (unwinding.found)
		bpf_loop(steps, drop_innermost, &unwinding, 0);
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

static __always_inline void begin(const struct site_spec *spec, struct scratch *scratch,
				  const struct span_key *key, __u32 series)
{
	struct open_span *span = (struct open_span *)scratch->data;

	scratch->at = sizeof(*span);
	if (setup.args_size)
		items_append(scratch, spec, FETCH_ARGS);
	span->args_size = scratch->at - sizeof(*span);
	span->series = series;
	span->stack_pointer = register_read(REGISTER_SP);
	push(key, scratch->slot);
}

static __always_inline void send(void *ctx, const struct site_spec *spec, struct scratch *scratch,
				 const struct open_span *span, __u64 now)
{
	struct span_record *record = (struct span_record *)scratch->data;
	void *args;

	record_init(&record->record, 0, site_id(ctx), now);
	record->duration = now - span->start;
	scratch->at = sizeof(*record);
	if (spec->role & SPAN_HAS_NAME)
		item_append(scratch, &spec->fetches[FETCH_NAME]);
	if (scratch->at > sizeof(*record) + ITEM_SIZE(SPAN_NAME_MAX))
		return;
	args = scratch->data + (scratch->at & (2 * SPAN_NAME_MAX - 1));
	bpf_probe_read_kernel(args, setup.args_size, span->args);
	scratch->at += span->args_size;
	items_append(scratch, spec, FETCH_ARGS);
	scratch_send(scratch, 0);
}

/* @now is 0 at a beginning. */
static __always_inline void on_edge(void *ctx, const struct site_spec *spec,
				    struct scratch *scratch, const struct span_key *key, __u64 now)
{
	const struct open_span *span = now ? innermost(spec, key) : NULL;
	__u32 series = span ? span->series : NO_SERIES;

	if (!series)
		series = classify(scratch->slot, spec,
				  now ? span != NULL : !(spec->role & SPAN_BY_AT_END));
	if (series == UNWANTED) {
		if (span)
			pop(key, span->depth);
	} else if (!now) {
		begin(spec, scratch, key, series);
	} else if (!span || now < span->start) {
		count(COUNTER_UNPAIRED);
	} else {
		if (!tally_add(series, 0, now - span->start))
			count(COUNTER_LOST);
		if (setup.slower != ~0ULL && now - span->start >= setup.slower)
			send(ctx, spec, scratch, span, now);
		pop(key, span->depth);
	}
}

/* One program for both ends takes one link, and the kernel is quick to close only the first. */
SEC("uprobe")
int span_edge(void *ctx)
{
	const struct site_spec *spec = site_enter(ctx);
	__u64 now = spec && (spec->role & SPAN_END) ? bpf_ktime_get_ns() : 0;
	struct scratch *scratch = spec ? scratch_get() : NULL;
	struct span_key key;

	if (!scratch)
		return 0;
	if (key_init(spec, &key))
		on_edge(ctx, spec, scratch, &key, now);
	scratch_put(scratch);
	return 0;
}
