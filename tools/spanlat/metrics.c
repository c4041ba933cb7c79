// SPDX-License-Identifier: MIT
#include "metrics.h"

#include "trace/counters.h"

const struct metric *metric_of(u8 number)
{
	static struct metric metrics[METRIC_COUNT];
	struct metric *metric = &metrics[number];

	if (number == METRIC_LATENCY)
		return &metric_latency;
	if (number == METRIC_WAITING)
		*metric = (struct metric){ "waiting", "ns" };
	else
		*metric = counter_at((number - METRIC_COUNTERS) / 2)->metric;
	metric->order = number;
	metric->is_multiplexed = number != METRIC_WAITING && (number - METRIC_COUNTERS) % 2;
	return metric;
}
