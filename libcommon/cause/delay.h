/* SPDX-License-Identifier: MIT */
/* A bounded queue in which operations wait for records that may still come, in order of arrival. */
#pragma once

#include "report/operation.h"
#include "util/map.h"

struct delay {
	size_t limit; /* past this many, the oldest is released early */
	void (*release)(void *context, struct operation *operation);
	void *context;
	struct map waiting;
};

/* Queues a copy, or counts it as lost. */
void delay_add(struct delay *delay, const struct operation *operation);

/* Releases those at the front whose events happened by @time. With ~0, that is all of them. */
void delay_release_until(struct delay *delay, u64 time);
