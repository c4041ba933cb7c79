/* SPDX-License-Identifier: MIT */
/* Decodes the header blocks of one direction (RFC 7541), even if earlier ones were missed. */
#pragma once

#include "proto/http/exchange.h"
#include "util/vec.h"

#define HPACK_TABLE_MAX 65536 /* of a larger table, the older entries are unknown */

/* All zeroes is one that has seen nothing. */
struct hpack {
	VEC(struct hpack_entry *) entries; /* of the dynamic table, oldest first */
	u32 size;			   /* of those, as RFC 7541, 4.1 counts it */
	u32 max_size;			   /* if @is_resized */
	bool is_resized;
};

typedef void hpack_field_fn(void *context, struct slice name, struct slice value);

/*
 * Calls @found for each field but those that rest on table entries that we did not see. Returns
 * false if it could not go on to the end, and the caller must then call hpack_forget().
 */
bool hpack_decode(struct hpack *hpack, struct slice block, hpack_field_fn *found, void *context);

/* For when a block was missed. Also frees. */
void hpack_forget(struct hpack *hpack);
