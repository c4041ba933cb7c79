/* SPDX-License-Identifier: MIT */
/* Reports on the accept queues of listening sockets: connections that wait, or are dropped. */
#pragma once

#include "net/backlog.h"

/* All zeroes is one with no listeners. */
struct queues {
	const struct backlog *backlog;
	struct map reported; /* each listener's count of drops, as last reported */
};

/* How many listeners have connections waiting, or have dropped some since they were reported. */
size_t queues_count_troubled(const struct queues *queues);

/* For --top: a line or a record for each of those, up to @limit. */
void queues_print_troubled(struct queues *queues, u64 now, size_t limit);

/* A warning or a record for each listener with new drops, but not often unless @is_last. */
void queues_report_drops(struct queues *queues, u64 now, bool is_last);

void queues_free(struct queues *queues);
