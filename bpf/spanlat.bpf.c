// SPDX-License-Identifier: MIT
/* Pairs the two ends of each span, and counts its duration in the kernel. */
#include "match.bpf.h"
#include "site.bpf.h"
#include "spanlat.h"
#include "tally.bpf.h"

#define UNWANTED (~0U)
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
static __always_inline bool is_wanted(struct scratch *scratch, const struct site_spec *spec)
{
	struct name_search search = { scratch };

	if (!(spec->role & SPAN_HAS_NAME) || !setup.name_count)
		return true;
	if (name_item(scratch)->type != ITEM_TEXT) {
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
static __noinline __u32 classify(void *ctx, struct scratch *scratch, const struct site_spec *spec,
				 bool needs_series)
{
	struct item_loop loop = { ctx, scratch, spec,
				  spec->role & SPAN_HAS_NAME ? FETCH_NAME : FETCH_BY };
	__u32 series, last = sizeof(struct tally_key);

	tally_key_begin(scratch, spec->tag);
	bpf_loop(!!(spec->role & SPAN_HAS_NAME) + !!(spec->role & SPAN_HAS_BY), item_append_next,
		 &loop, 0);
	series = needs_series ? series_find(scratch) : NO_SERIES;
	if (series)
		return series;
	if (!is_wanted(scratch, spec))
		return UNWANTED;
	if ((spec->role & SPAN_HAS_NAME) && (spec->role & SPAN_HAS_BY))
		last += ITEM_SIZE(name_item(scratch)->len);
	return needs_series ? series_create(scratch, last) : NO_SERIES;
}

static __always_inline bool key_init(void *ctx, const struct site_spec *spec, struct span_key *key)
{
	*key = (struct span_key){ .pid = current_pid(), .kind = spec->tag };
	if (!(spec->role & SPAN_ANY_THREAD))
		key->tid = current_tid();
	if (!(spec->role & SPAN_HAS_ID) || fetch_number(ctx, &spec->fetches[FETCH_ID], &key->id))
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

static __always_inline void push(const struct span_key *key, struct open_span *span)
{
	const struct open_span *inner = bpf_map_lookup_elem(&open_spans, key);

	span->depth = 0;
	if (inner) {
		struct span_key outer = outer_key(key, inner->depth);

		if (inner->depth >= SPAN_DEPTH_MAX && bpf_map_lookup_elem(&open_spans, &outer))
			count(COUNTER_EVICTED);
		span->depth = store(&outer, inner) ? inner->depth + 1 : 0;
	}
	span->start = bpf_ktime_get_ns();
	store(key, span);
}

/* Removes the innermost span, whose depth is @depth. */
static __noinline void pop(const struct span_key *key, __u32 depth)
{
	struct span_key outer = outer_key(key, depth - 1);
	const struct open_span *span = depth ? bpf_map_lookup_elem(&open_spans, &outer) : NULL;

	if (span && span->depth == depth - 1) {
		store(key, span);
		bpf_map_delete_elem(&open_spans, &outer);
	} else {
		bpf_map_delete_elem(&open_spans, key);
	}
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
static __always_inline void unwind(void *ctx, const struct site_spec *spec,
				   const struct span_key *key)
{
	const struct open_span *span = bpf_map_lookup_elem(&open_spans, key);
	struct unwinding unwinding = { *key };
	long steps;

	if (!span || !span->depth || (spec->role & SPAN_HAS_ID))
		return;
	unwinding.depth = span->depth;
	unwinding.stack_pointer = register_read(ctx, REGISTER_SP);
	if (span->stack_pointer >= unwinding.stack_pointer)
		return;
	steps = bpf_loop(UNWOUND_MAX, find_own_frame, &unwinding, 0);
	if (unwinding.found)
		bpf_loop(steps, drop_innermost, &unwinding, 0);
}

static __always_inline void begin(void *ctx, const struct site_spec *spec, struct scratch *scratch,
				  const struct span_key *key, __u32 series)
{
	struct open_span *span = (struct open_span *)scratch->data;

	scratch->at = sizeof(*span);
	if (setup.args_size)
		items_append(ctx, scratch, spec, FETCH_ARGS);
	span->args_size = scratch->at - sizeof(*span);
	span->series = series;
	span->stack_pointer = register_read(ctx, REGISTER_SP);
	push(key, span);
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
		item_append(ctx, scratch, &spec->fetches[FETCH_NAME]);
	if (scratch->at > sizeof(*record) + ITEM_SIZE(SPAN_NAME_MAX))
		return;
	args = scratch->data + (scratch->at & (2 * SPAN_NAME_MAX - 1));
	bpf_probe_read_kernel(args, setup.args_size, span->args);
	scratch->at += span->args_size;
	items_append(ctx, scratch, spec, FETCH_ARGS);
	scratch_send(scratch, 0);
}

/* @now is 0 at a beginning. */
static __always_inline void on_edge(void *ctx, const struct site_spec *spec,
				    struct scratch *scratch, const struct span_key *key, __u64 now)
{
	const struct open_span *span;
	__u32 series = NO_SERIES;

	if (now)
		unwind(ctx, spec, key);
	span = now ? bpf_map_lookup_elem(&open_spans, key) : NULL;
	if (span)
		series = span->series;
	if (!series)
		series = classify(ctx, scratch, spec,
				  now ? span != NULL : !(spec->role & SPAN_BY_AT_END));
	if (series == UNWANTED) {
		if (span)
			pop(key, span->depth);
	} else if (!now) {
		begin(ctx, spec, scratch, key, series);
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
	if (key_init(ctx, spec, &key))
		on_edge(ctx, spec, scratch, &key, now);
	scratch_put(scratch);
	return 0;
}
