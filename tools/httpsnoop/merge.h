/* SPDX-License-Identifier: MIT */
/*
 * Merges the requests that are parsed from bytes with those that programs announce at probes, so
 * that each is reported once. From a process's first hit in a role, its probes *cover* that role,
 * and the requests in its bytes are duplicates.
 */
#pragma once

#include "net/stream.h"
#include "settings.h"
#include "trace/producer.h"

/* The tag of a probe's site is its role, or this if each hit says its own. */
#define TAG_EITHER_ROLE (HTTP_CLIENT + 1)

struct merge *merge_new(struct session *session, const struct settings *settings, struct sink next);

/* For the producers of bytes: the HTTP parsers, with this stage as their listener. */
struct stream_reader merge_reader(struct merge *merge);

/* For the producer @probes, which sends each request when it starts, if it can, and when it ends.
 */
struct sink merge_probes(struct merge *merge, const struct producer *probes);
