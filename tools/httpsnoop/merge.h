/* SPDX-License-Identifier: MIT */
/*
 * Merges the requests that are parsed from bytes with those that programs announce at probes, so
 * that each is reported once, and keeps the list of those that are open.
 */
#pragma once

#include "cause/jobs.h"
#include "net/stream.h"
#include "proto/http/listener.h"
#include "settings.h"
#include "trace/producer.h"

/* The tag of a probe's site is its role, or this if each hit says its own. */
#define TAG_EITHER_ROLE (ROLE_CLIENT + 1)

/* @next gets each request that has ended, and with -l each that starts, as an open one. @jobs,
 * unless NULL, is told of those that are parsed. */
struct merge *merge_new(struct session *session, const struct settings *settings, struct sink next,
			struct jobs *jobs);

/* For the HTTP parsers. */
struct listener *merge_listener(struct merge *merge);

/* For the producer @probes, which calls it as a parser does, with NULL as the owner. */
struct listener *merge_probes(struct merge *merge, const struct producer *probes);

/* For a struct open_source whose context is the merge stage. */
void merge_each_open(void *source, open_visitor_t *visit, void *context);
