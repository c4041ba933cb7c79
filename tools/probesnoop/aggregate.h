/* SPDX-License-Identifier: MIT */
/* --count and --hist: the stage that reports what the BPF program has counted. */
#pragma once

#include "trace/kernel_hist.h"
#include "trace/tags.h"

/* What a site's tag stands for. Its name in the table of tags is provider:name. */
struct probe {
	u32 tag;
	size_t provider_len;
};

struct aggregate {
	struct tally *tally;
	const struct tags *probes; /* the producer's, which sets this */
	struct series_set series;
	struct metric metric;
	u64 unusable; /* hits with no value for --hist, since the last report */
};

/* NULL if memory runs out. */
struct aggregate *aggregate_new(struct session *session);
