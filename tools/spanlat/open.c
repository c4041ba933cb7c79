// SPDX-License-Identifier: MIT
/* Evicts the oldest open spans when their table fills, and counts those left at the end. */
#include "open.h"

#include <bpf/bpf.h>

#include "report/hist.h"
#include "report/totals.h"
#include "bpf/spanlat/spanlat.h"
#include "trace/batch.h"
#include "util/clock.h"

#define SWEEP_PERIOD NS_PER_SEC

struct sweep {
	u64 now;
	struct hist ages;
	u64 age_limit;
};

int open_spans_prepare(struct open_spans *spans, struct bpf_object *object, u32 limit, u32 size)
{
	spans->table = bpf_object__find_map_by_name(object, "open_spans");
	spans->thread_spans = bpf_object__find_map_by_name(object, "thread_spans");
	spans->overflows = bpf_object__find_map_by_name(object, ".data.overflows");
	return bpf_map__set_max_entries(spans->table, limit) ?:
		       bpf_map__set_value_size(spans->table, size);
}

static u64 age_of(const struct sweep *sweep, const struct open_span *span)
{
	return sweep->now > span->start ? sweep->now - span->start : 0;
}

static int note_age(const void *key __maybe_unused, const void *span, void *data)
{
	struct sweep *sweep = data;

	return hist_add(&sweep->ages, age_of(sweep, span));
}

static int is_too_old(const void *key __maybe_unused, const void *span, void *data)
{
	const struct sweep *sweep = data;

	return age_of(sweep, span) >= sweep->age_limit ? BATCH_REMOVE : 0;
}

int open_spans_sweep(struct open_spans *spans)
{
	struct sweep sweep = { .now = clock_now() };
	u64 limit = bpf_map__max_entries(spans->table), overflows = 0;
	long result;

	bpf_map_lookup_elem(bpf_map__fd(spans->overflows), &(u32){ 0 }, &overflows);
	if (overflows == spans->overflows_seen && sweep.now - spans->swept_at < SWEEP_PERIOD)
		return 0;
	spans->overflows_seen = overflows;
	spans->swept_at = sweep.now;
	result = batch_walk(spans->table, note_age, &sweep);
	if (result >= 0 && sweep.ages.count > limit / 8 * 7) {
		sweep.age_limit = hist_percentile(&sweep.ages, limit / 4 * 3000 / sweep.ages.count);
		result = batch_walk(spans->table, is_too_old, &sweep);
		totals.evicted += max(result, 0);
	}
	hist_clear(&sweep.ages);
	return (int)min(result, 0);
}

/* Both struct open_span and struct thread_span begin with a word that is not 0 while in use. */
static int count_if_used(const void *key __maybe_unused, const void *span,
			 void *data __maybe_unused)
{
	totals.unpaired += *(const u64 *)span != 0;
	return 0;
}

int open_spans_abandon(const struct open_spans *spans)
{
	return (int)(batch_walk(spans->table, count_if_used, NULL) ?:
			     batch_walk(spans->thread_spans, count_if_used, NULL));
}
