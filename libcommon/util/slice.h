/* SPDX-License-Identifier: MIT */
/* A run of traced bytes. It may hold NULs and does not end in one. */
#pragma once

#include <strings.h>

#include "util/buf.h"

struct slice {
	const char *data;
	size_t len;
};

static inline struct slice slice_of(const struct buf *buf)
{
	return (struct slice){ buf->data, buf->len };
}

/* Compares without regard to case, as protocols compare names and keywords. */
static inline bool slice_is(struct slice text, const char *name)
{
	return text.len == strlen(name) && strncasecmp(text.data, name, text.len) == 0;
}

/* Appends as many whole characters as keep @buf within @limit, and says whether that was all. */
bool slice_add_within(struct buf *buf, struct slice text, size_t limit);
