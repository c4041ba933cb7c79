// SPDX-License-Identifier: MIT
/* Copying traced bytes. */
#include "util/slice.h"

#include "util/escape.h"

bool slice_add_within(struct buf *buf, struct slice text, size_t limit)
{
	size_t room = limit - buf->len;

	buf_add(buf, text.data, text.len <= room ? text.len : utf8_whole(text.data, room));
	return text.len <= room && !buf->failed;
}
