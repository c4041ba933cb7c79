/* SPDX-License-Identifier: MIT */
/* Probes with their sites gathered, and the table that probelist prints of them. */
#pragma once

#include "probe/pattern.h"
#include "trace/consumer.h"

struct probe {
	pid_t pid;	   /* 0 for a file, and for hits, which are those of all processes */
	struct value hits; /* absent without --hits */
	VEC(const struct usdt *) sites; /* their binary must outlive the listing */
};

struct listing {
	struct session *session;
	patterns_t patterns;
	size_t function_width; /* of that column, once it is being printed */
	bool shows_sites;
	VEC(struct probe) probes;
	size_t sites_seen; /* whether they matched or not */
};

/* The session frees it. NULL if memory runs out. */
struct listing *listing_new(struct session *session);

/* Appends the probes of @binary that match. With @will_fire, not those that are dangerous. */
int listing_add(struct listing *listing, struct binary *binary, pid_t pid, bool will_fire);

/* Fails if there are no probes, or if a pattern matched none. */
int listing_check(void *context);

int listing_print(struct listing *listing);
