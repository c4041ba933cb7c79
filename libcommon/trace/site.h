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

/*
 * The kernel raises a semaphore in the first writable mapping of its page of the file. lld and mold
 * let the RELRO segment share that page, which *shadows* the semaphore until the loader has made
 * that segment read-only. A site that is armed with its semaphore before then leaves it at 0, and
 * the kernel cannot remove that site. So a shadowed semaphore is raised once the file is loaded.
 */
enum semaphore_way {
	SEMAPHORE_WITH_SITE, /* it is not shadowed, or there is none */
	/*
	 * The site is armed at once, without it. A second uprobe raises it, and is placed at the
	 * semaphore's own file offset. The kernel skips writable mappings, so that breakpoint lands
	 * only in the unused rest of the RELRO segment's last page, and never runs.
	 */
	SEMAPHORE_APART,
	SEMAPHORE_DEFERS_SITE, /* that place is in use, or cannot hold an instruction */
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
	enum semaphore_way semaphore_way;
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
