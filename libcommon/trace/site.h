/* SPDX-License-Identifier: MIT */
/* Sites: the instructions of a file at which producers have asked for their programs to run. */
#pragma once

#include "probe/usdt.h"
#include "trace/producer.h"

/* What a producer asks for: a USDT site, or else any instruction. */
struct pick {
	const char *program; /* its name in the skeleton */
	const struct usdt *usdt;
	u64 address;	   /* without @usdt */
	const char *label; /* without @usdt: what to call it; copied */
	const void *data;  /* the producer's own */
	struct site_spec spec;
};

struct site {
	u32 id;
	struct producer *producer;
	struct binary *binary;
	const struct usdt *usdt;
	char *label; /* provider:name, or the pick's */
	const char *program;
	u64 address;
	u64 offset;
	u64 semaphore_offset;
	u32 role, tag; /* from its spec */
	const void *data;
};

/* For a producer's pick(). A site that cannot be probed safely is left out with a warning. */
int site_add(struct producer *producer, struct binary *binary, const struct pick *pick);

void site_free(struct site *site);

static inline const struct site *site_by_id(const struct session *session, u32 id)
{
	return map_find(&session->sites, &id, sizeof(id));
}
