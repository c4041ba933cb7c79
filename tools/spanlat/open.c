// SPDX-License-Identifier: MIT
#include "open.h"

#include "report/hist.h"
#include "report/totals.h"
#include "bpf/spanlat/spanlat.h"
#include "trace/batch.h"
#include "util/clock.h"

struct sweep {
	u64 now;
	struct hist ages;
	u64 age_limit;
};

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

int open_spans_sweep(const struct bpf_map *map)
{
	struct sweep sweep = { .now = clock_now() };
	u64 limit = bpf_map__max_entries(map);
	long result = batch_walk(map, note_age, &sweep);

	if (result >= 0 && sweep.ages.count > limit / 8 * 7) {
		sweep.age_limit = hist_percentile(&sweep.ages, limit / 4 * 3000 / sweep.ages.count);
		result = batch_walk(map, is_too_old, &sweep);
		totals.evicted += max(result, 0);
	}
	hist_clear(&sweep.ages);
	return (int)min(result, 0);
}

static int count_unpaired(const void *key __maybe_unused, const void *span __maybe_unused,
			  void *data __maybe_unused)
{
	totals.unpaired++;
	return 0;
}

static int count_seated(const void *key __maybe_unused, const void *seat, void *data __maybe_unused)
{
	totals.unpaired += ((const struct seat *)seat)->owner != 0;
	return 0;
}

int open_spans_abandon(const struct bpf_map *map, const struct bpf_map *seats)
{
	return (int)(batch_walk(map, count_unpaired, NULL) ?:
							     batch_walk(seats, count_seated, NULL));
}
