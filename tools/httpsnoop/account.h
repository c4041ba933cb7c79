/* SPDX-License-Identifier: MIT */
/*
 * An *account* is what one source knows of a request: the bytes of its connection, or the program's
 * probes. If both sources see a request, its two accounts are *twins*. This file finds them.
 */
#pragma once

#include "net/stream.h"
#include "proto/http/exchange.h"
#include "util/list.h"
#include "util/map.h"

struct account {
	struct list link;	     /* in a list of the merge stage */
	struct list alike;	     /* among the unmatched ones with its key */
	struct exchange *exchange;   /* its source's, unless @is_copy */
	const struct stream *stream; /* while a parser has it */
	struct account *twin;
	u64 held_at; /* since when it has waited for its twin to end */
	bool is_probed;
	bool is_copy;
	bool has_ended;
	bool is_duplicate; /* its twin has been reported without it */
	bool was_shown_starting;
	bool was_shown_open;
};

/* The open accounts that have no twin yet. All zeroes is an empty one. */
struct unmatched {
	struct map lists; /* by process, role, source, method and path; the oldest first */
	struct buf key;
};

void unmatched_add(struct unmatched *unmatched, struct account *account);

/* Does nothing to an account that is not there. */
void unmatched_remove(struct unmatched *unmatched, struct account *account);
void unmatched_free(struct unmatched *unmatched);

/* The twin of the new @account among the open ones, or NULL. @open lists them, the oldest first. */
struct account *account_find_open_twin(const struct account *account, struct unmatched *unmatched,
				       const struct list *open);

/* The same among @ended, for an account of probes whose start was not announced. */
struct account *account_find_ended_twin(const struct account *account, const struct list *ended);

/* One exchange with the best of both. It points into them, and to @channel, which this fills in. */
struct exchange exchange_of_twins(const struct exchange *bytes, const struct exchange *probed,
				  struct channel *channel);
