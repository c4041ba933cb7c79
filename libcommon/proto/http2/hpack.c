// SPDX-License-Identifier: MIT
/*
 * HPACK numbers its dynamic table from the newest entry. So a table that was started late, or is
 * smaller than the sender's, is right as far as it goes, provided that it takes every insertion.
 * libnghttp2 rightly fails on an index beyond its table, so we look at each field's index first
 * and keep those from it.
 */
#include "proto/http2/hpack.h"

#include <nghttp2/nghttp2.h>

/* The first bits of a representation: RFC 7541, 6. */
#define INDEXED 0x80
#define INSERTED 0x40
#define RESIZE 0x20

#define UNKNOWN_NAME '?'

struct decoding {
	nghttp2_hd_inflater *inflater;
	const u8 *at;
	const u8 *end;
	hpack_field_fn *found;
	void *context;
};

/* RFC 7541, 5.1. Returns where the integer ends, or NULL if it is cut or absurd. */
static const u8 *read_integer(const u8 *at, const u8 *end, u8 mask, u64 *value)
{
	*value = *at++ & mask;
	if (*value < mask)
		return at;
	for (unsigned int shift = 0; at < end && shift < 35; shift += 7) {
		*value += (u64)(*at & 0x7f) << shift;
		if (!(*at++ & 0x80))
			return at;
	}
	return NULL;
}

/* For bytes that complete no field. */
static bool inflate_quietly(nghttp2_hd_inflater *inflater, const u8 *bytes, size_t len)
{
	nghttp2_nv field;
	int flags;

	return nghttp2_hd_inflate_hd2(inflater, &field, &flags, bytes, len, 0) == (ssize_t)len;
}

static bool inflate_field(struct decoding *job)
{
	nghttp2_nv field;
	int flags;
	ssize_t used = nghttp2_hd_inflate_hd2(job->inflater, &field, &flags, job->at,
					      job->end - job->at, 0);

	if (used < 0 || !(flags & NGHTTP2_HD_INFLATE_EMIT))
		return false;
	job->at += used;
	if (field.namelen && field.name[0] != UNKNOWN_NAME)
		job->found(job->context, (struct slice){ (char *)field.name, field.namelen },
			   (struct slice){ (char *)field.value, field.valuelen });
	return true;
}

static bool decode_next(struct decoding *job)
{
	/* HPACK_TABLE_MAX, as an integer with a prefix of five bits. */
	static const u8 largest[] = { RESIZE | 0x1f, 0xe1, 0xff, 0x03 };
	const u8 *begin = job->at, kind = *begin;
	u8 mask = kind & INDEXED ? 0x7f : kind & INSERTED ? 0x3f : kind & RESIZE ? 0x1f : 0x0f;
	const u8 nameless[] = { kind & ~mask, 1, UNKNOWN_NAME };
	u64 number;
	const u8 *next = read_integer(begin, job->end, mask, &number);

	if (!next)
		return false;
	if ((kind & ~mask) == RESIZE) {
		job->at = next;
		return number > HPACK_TABLE_MAX ?
			       inflate_quietly(job->inflater, largest, sizeof(largest)) :
			       inflate_quietly(job->inflater, begin, next - begin);
	}
	if (number <= nghttp2_hd_inflate_get_num_table_entries(job->inflater))
		return inflate_field(job);
	job->at = next;
	return kind & INDEXED ||
	       (inflate_quietly(job->inflater, nameless, sizeof(nameless)) && inflate_field(job));
}

bool hpack_decode(struct hpack *hpack, struct slice block, hpack_field_fn *found, void *context)
{
	const u8 *bytes = (const u8 *)block.data;
	struct decoding job;

	if (!block.len)
		return true;
	if (!hpack->inflater &&
	    (nghttp2_hd_inflate_new(&hpack->inflater) ||
	     nghttp2_hd_inflate_change_table_size(hpack->inflater, HPACK_TABLE_MAX)))
		return false;
	job = (struct decoding){ hpack->inflater, bytes, bytes + block.len, found, context };
	while (job.at < job.end) {
		if (!decode_next(&job))
			return false;
	}
	nghttp2_hd_inflate_end_headers(hpack->inflater);
	return true;
}

void hpack_forget(struct hpack *hpack)
{
	if (hpack->inflater)
		nghttp2_hd_inflate_del(hpack->inflater);
	hpack->inflater = NULL;
}
