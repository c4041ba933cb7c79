/* SPDX-License-Identifier: MIT */
/* The producer of the requests that programs announce at the probes of providers.h. */
#pragma once

#include "merge.h"

#define PROBES_SOURCE "usdt"

/*
 * The probes of the SDK's preload for Node are used only if @is_alone, that is, if no bytes are
 * read. They would displace the bytes, which also give statuses, sizes and HTTP/2.
 */
void probes_add(struct session *session, const struct settings *settings, struct merge *merge,
		bool is_alone);
