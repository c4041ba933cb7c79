/* SPDX-License-Identifier: MIT */
/* Reports on the accept queues of listening sockets: connections that wait, or are dropped. */
#pragma once

#include "net/backlog.h"

/* All zeroes is one with no listeners. */
struct listeners {
	const struct backlog *backlog;
	struct map reported; /* each listener's count of drops, as last reported */
};

/* How many listeners have connections waiting, or have dropped some since they were reported. */
size_t listeners_count_troubled(const struct listeners *listeners);

/* For --top: a line or a record for each of those, up to @limit. */
void listeners_print_troubled(struct listeners *listeners, u64 now, size_t limit);

/* A warning or a record for each listener with new drops, but not often unless @is_last. */
void listeners_report_drops(struct listeners *listeners, u64 now, bool is_last);

void listeners_free(struct listeners *listeners);
