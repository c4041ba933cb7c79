// SPDX-License-Identifier: MIT
/* Filters hits, and then sends, counts or measures them. */
#include "bpf/include/match.bpf.h"
#include "bpf/probesnoop/probesnoop.h"
#include "bpf/stack/sample.bpf.h"
#include "bpf/include/site.bpf.h"
#include "bpf/include/tally.bpf.h"

#define DOUBLE_INFINITY 0x7ff0000000000000
#define FLOAT_INFINITY 0x7f800000

const volatile struct snoop_setup setup;
__u64 undecided; /* hits that no filter rejected, and that one could not judge */

/* With several filters, the highest verdict counts. */
enum verdict {
	PASSES,
	UNDECIDED,
	FAILS,
};

static __always_inline enum ordering compare(__u64 a, __u64 b)
{
	return a < b ? IS_LESS : a > b ? IS_GREATER : IS_EQUAL;
}

static __always_inline enum ordering compare_integers(__u64 value, bool is_signed,
						      const volatile struct filter *filter)
{
	bool is_negative = is_signed && (__s64)value < 0;
	enum ordering outcome = compare(value, filter->whole);

	if (is_negative != filter->is_negative)
		return is_negative ? IS_LESS : IS_GREATER;
	return outcome == IS_EQUAL && filter->has_fraction ? IS_LESS : outcome;
}

/* BPF has no floating point, but the bits after the sign are in the order of the magnitudes. */
static __always_inline int compare_reals(__u64 a, __u64 b, __u64 sign, __u64 infinity)
{
	__u64 a_size = a & (sign - 1), b_size = b & (sign - 1);

	if (a_size > infinity)
		return 0; /* not a number */
	return compare(a & sign ? sign - a_size : sign + a_size,
		       b & sign ? sign - b_size : sign + b_size);
}

static __always_inline int compare_numbers(const struct item *item,
					   const volatile struct filter *filter)
{
	__u64 value = *(const __u64 *)item->data;

	if (item->type == ITEM_DOUBLE)
		return compare_reals(value, filter->double_bits, 1ULL << 63, DOUBLE_INFINITY);
	if (item->type == ITEM_FLOAT)
		return compare_reals(value, filter->float_bits, 1ULL << 31, FLOAT_INFINITY);
	return compare_integers(value, item->type == ITEM_INT, filter);
}

/* The verdict of one filter on the item at the start of the scratch. */
__verified_once int judge(__u32 slot, __u32 index)
{
	const volatile struct filter *filter = &setup.filters[index % FILTERS_MAX];
	struct scratch *scratch = scratch_in(slot);
	const struct item *item;
	int outcome;

	if (!scratch)
		return UNDECIDED;
	item = (const struct item *)scratch->data;
	if (item->type == ITEM_UNKNOWN)
		return UNDECIDED;
	if (item->type != ITEM_TEXT)
		outcome = compare_numbers(item, filter);
	else if (glob_matches(scratch, item, &filter->text))
		outcome = IS_EQUAL;
	else if (glob_needs_more(scratch, item))
		return UNDECIDED;
	else
		outcome = IS_LESS | IS_GREATER;
	return filter->outcomes & outcome ? PASSES : FAILS;
}

struct filtering {
	struct scratch *scratch;
	const struct site_spec *spec;
	enum verdict verdict;
};

static long apply_filter(__u32 index, struct filtering *filtering)
{
	enum verdict verdict;

	filtering->scratch->at = 0;
	item_append(filtering->scratch, &filtering->spec->fetches[index % FILTERS_MAX]);
	verdict = judge(filtering->scratch->slot, index);
	if (verdict != PASSES)
		filtering->verdict = verdict;
	return verdict == FAILS;
}

static __always_inline void aggregate(struct scratch *scratch, const struct site_spec *spec)
{
	const struct fetch *fetches = &spec->fetches[setup.filter_count];
	__u32 series = series_of_tag(spec->tag), metric = METRIC_VALUE;
	__u64 value = 0;

	if (setup.mode == MODE_HIST && (!fetch_number(&fetches[0], &value) ||
					(fetches[0].type == ITEM_INT && (__s64)value < 0))) {
		metric = METRIC_UNUSABLE;
		value = 0;
	}
	if (setup.has_by) {
		tally_key_begin(scratch, spec->tag);
		item_append(scratch, &fetches[1]);
		series = series_find(scratch) ?:
				 (__u32)series_create(scratch->slot, sizeof(struct tally_key));
	}
	if (!tally_add(series, metric, value))
		count(COUNTER_LOST);
}

static __always_inline void print(void *ctx, struct scratch *scratch, const struct site_spec *spec)
{
	__u64 now = bpf_ktime_get_ns();

	if (env.wants_stacks)
		stack_send(now);
	hit_send(ctx, scratch, spec, setup.filter_count, now);
}

SEC("uprobe")
int probe_hit(void *ctx)
{
	const struct site_spec *spec = site_enter(ctx);
	struct filtering filtering = { spec ? scratch_get() : NULL, spec };

	if (!filtering.scratch)
		return 0;
	if (setup.filter_count)
		bpf_loop(setup.filter_count, apply_filter, &filtering, 0);
	if (filtering.verdict == UNDECIDED)
		__sync_fetch_and_add(&undecided, 1);
	else if (filtering.verdict == PASSES && setup.mode == MODE_PRINT)
		print(ctx, filtering.scratch, spec);
	else if (filtering.verdict == PASSES)
		aggregate(filtering.scratch, spec);
	scratch_put(filtering.scratch);
	return 0;
}
