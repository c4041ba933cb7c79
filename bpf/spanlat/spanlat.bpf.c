// SPDX-License-Identifier: MIT
/* Pairs the two ends of each span, and counts its duration in the kernel. */
#include "bpf/include/match.bpf.h"
#include "bpf/stack/sample.bpf.h"
#include "bpf/spanlat/quick.bpf.h"

#define GO_STACK_TOP_AT 8 /* runtime.g.stack.hi */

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

/* Whether the user asked for the name in the key that is being built. */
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
	if (!(spec->role & (SPAN_HAS_NAME | SPAN_HAS_BY)))
		return needs_series ? series_of_tag(spec->tag) : NO_SERIES;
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

/* Go moves stacks, so a call is identified by its distance from the top of its stack. */
static __always_inline bool find_go_frame(struct span_key *key)
{
	__u64 top;

	if (!number_read(key->id + GO_STACK_TOP_AT, sizeof(top), &top))
		return false;
	key->tid = top - register_read(REGISTER_SP);
	return true;
}

__verified_once int key_init(const struct site_spec *spec, struct span_key *key)
{
	if (!spec || !key)
		return false;
	*key = (struct span_key){ .pid = current_pid(), .kind = spec->tag };
	if (!(spec->role & SPAN_ANY_THREAD))
		key->tid = current_tid();
	if (!(spec->role & SPAN_HAS_ID))
		return true;
	if (fetch_number(&spec->fetches[FETCH_ID], &key->id) &&
	    (!(spec->role & SPAN_GOROUTINE) || find_go_frame(key)))
		return true;
	count(COUNTER_LOST);
	return false;
}

static __always_inline __u32 open_args_at(void)
{
	return sizeof(struct open_span) + COUNTERS * sizeof(struct reading);
}

/* With a @start of 0, push() reads the time. */
static __always_inline void begin(const struct site_spec *spec, struct scratch *scratch,
				  const struct span_key *key, __u32 series, __u64 start)
{
	struct open_span *span = (struct open_span *)scratch->data;

	scratch->at = open_args_at();
	if (setup.args_size)
		items_append(scratch, spec, FETCH_ARGS);
	span->args_size = scratch->at - open_args_at();
	span->start = start;
	span->series = series;
	span->tid = COUNTERS ? current_tid() : 0;
	span->stack_pointer = register_read(REGISTER_SP);
	push(key, scratch->slot);
}

static __always_inline struct ending *ending_in(struct scratch *scratch)
{
	return (struct ending *)(scratch->data + setup.ending_at);
}

__verified_once int tally_gains(const struct gains *gains, __u32 series, __u64 duration)
{
	bool added = true;

	if (!gains || !COUNTERS)
		return true;
	for (__u32 i = 0; i < COUNTERS_MAX && i < COUNTERS; i++) {
		__u64 value = gains->values[i];

		if (!(gains->known >> i & 1))
			continue;
		added &= tally_add(series, METRIC_COUNTERS + 2 * i + (gains->scaled >> i & 1),
				   value);
		if (i == (__u32)setup.task_clock)
			added &= tally_add(series, METRIC_WAITING,
					   duration > value ? duration - value : 0);
	}
	if (!added || gains->known != (1U << COUNTERS) - 1)
		tally_add(series, METRIC_UNCOUNTED, 0);
	return added;
}

static __always_inline void count_gains(struct ending *ending, const struct open_span *span,
					__u32 series, __u64 duration)
{
	ending->gains.known = ending->gains.scaled = 0;
	if (span && span->tid == current_tid()) {
		for (__u32 i = 0; i < COUNTERS_MAX && i < COUNTERS; i++)
			counter_gain(&ending->gains, i, &span->readings[i], &ending->readings[i]);
	}
	tally_gains(&ending->gains, series, duration);
}

/* @span is NULL for one that was timed by the process, and for a beginning. */
static __always_inline void send(__u32 site, const struct site_spec *spec, struct scratch *scratch,
				 const struct open_span *span, __u64 now, __u64 duration)
{
	struct span_record *record = (struct span_record *)scratch->data;

	if (env.wants_stacks && (spec->role & SPAN_END) && duration >= setup.stacks_from)
		stack_send(now);
	record_init(&record->record, 0, site, now);
	record->duration = duration;
	if (COUNTERS)
		record->gains = ending_in(scratch)->gains;
	scratch->at = sizeof(*record);
	if (spec->role & SPAN_HAS_NAME)
		item_append(scratch, &spec->fetches[FETCH_NAME]);
	if (span) {
		bpf_probe_read_kernel(scratch->data + (scratch->at & (SPAN_ARGS_AT_MAX - 1)),
				      setup.args_size, (const char *)span + open_args_at());
		scratch->at += span->args_size;
	}
	items_append(scratch, spec, FETCH_ARGS);
	scratch_send(scratch, 0);
}

/* @now is 0 at a beginning. */
static __always_inline void on_edge(__u32 site, const struct site_spec *spec,
				    struct scratch *scratch, const struct span_key *key, __u64 now,
				    __u64 literal)
{
	bool is_whole = spec->role & SPAN_WHOLE;
	const struct open_span *span = now && !is_whole ? innermost(spec, key) : NULL;
	bool is_paired = is_whole || (span && span->start <= now);
	__u32 series = span ? span->series : NO_SERIES;
	__u64 duration = span ? now - span->start : key->id;

	if (!series)
		series = classify(scratch->slot, spec,
				  now ? is_paired : !(spec->role & SPAN_BY_AT_END));
	if (is_whole && (spec->role & SPAN_QUICK))
		remember_name(scratch->slot, series, literal);
	if (series == UNWANTED) {
		/* Nothing to do but forget it. */
	} else if (!now) {
		__u64 start = setup.sends_starts ? bpf_ktime_get_ns() : 0;

		if (setup.sends_starts)
			send(site, spec, scratch, NULL, start, 0);
		begin(spec, scratch, key, series, start);
	} else if (!is_paired) {
		count_many(COUNTER_UNPAIRED, !spec->is_shared_return);
		return;
	} else {
		tally_latency(series, duration);
		if (COUNTERS)
			count_gains(ending_in(scratch), span, series, duration);
		if (is_to_be_sent(duration))
			send(site, spec, scratch, span, now, duration);
	}
	if (span)
		pop(key, span->depth);
}

/*
 * @now is the time at an end, if it has been read. Counters are read inside the two readings of
 * the time, so the task-clock is within the latency.
 */
__verified_once int any_edge(const struct site_spec *spec, __u32 site, __u64 now, __u64 literal)
{
	struct scratch *scratch = spec ? scratch_get() : NULL;
	struct span_key key = {};

	if (!scratch)
		return 0;
	if ((spec->role & SPAN_END) && !now) {
		counters_read(ending_in(scratch)->readings, COUNTERS);
		now = bpf_ktime_get_ns();
	}
	if ((spec->role & (SPAN_QUICK | SPAN_WHOLE)) == SPAN_QUICK)
		leave_quick_path(spec, scratch->slot);
	if (key_init(spec, &key))
		on_edge(site, spec, scratch, &key, now, literal);
	scratch_put(scratch);
	return 0;
}

/* One program for both ends is verified once, and takes one link. */
SEC("uprobe")
int span_edge(const __u64 *ctx)
{
	__u64 cookie = bpf_get_attach_cookie((void *)ctx), now = 0, literal = 0, owner;
	const struct site_spec *spec = site_of(cookie);
	struct thread_span *span;

	if (!spec)
		return 0;
	if (COUNTERS || !(spec->role & SPAN_QUICK))
		goto general;
	if (spec->role & SPAN_WHOLE) {
		if (quick_whole(ctx, spec, cookie, &literal))
			return 0;
		goto general;
	}
	if (spec->role & SPAN_END)
		now = bpf_ktime_get_ns();
	owner = span_owner(spec->tag);
	span = thread_span_of(owner);
	if (span && (now ? quick_end(span, owner, ctx[REGISTER_SP], spec, now) :
			   quick_begin(span, owner, ctx[REGISTER_SP])))
		return 0;
general:
	any_edge(spec, cookie, now, literal);
	return 0;
}
