/* SPDX-License-Identifier: MIT */
/*
 * A growable byte buffer; all zeroes is an empty one. When memory runs out, appends do nothing
 * and @failed stays set, so a caller checks once, at the end.
 */
#pragma once

#include "util/base.h"

struct buf {
	char *data;
	size_t len;
	size_t capacity;
	bool failed;
};

/* Makes room for @more bytes and a NUL after them. */
bool buf_grow(struct buf *buf, size_t more);

static inline void buf_add(struct buf *buf, const void *data, size_t len)
{
	if (!len || (buf->capacity - buf->len <= len && !buf_grow(buf, len)))
		return;
	memcpy(buf->data + buf->len, data, len);
	buf->len += len;
}

static inline void buf_putc(struct buf *buf, char c)
{
	buf_add(buf, &c, 1);
}

static inline void buf_puts(struct buf *buf, const char *text)
{
	buf_add(buf, text, strlen(text));
}

/* Appends @text, after a comma unless the buffer is empty. */
static inline void buf_add_item(struct buf *buf, const char *text)
{
	buf_puts(buf, buf->len ? ", " : "");
	buf_puts(buf, text);
}

void buf_printf(struct buf *buf, const char *format, ...) __printf(2, 3);

/* @value in decimal, with zeroes in front up to @digits. Several times faster than printf. */
void buf_put_uint(struct buf *buf, u64 value, unsigned int digits);

/* Inserts @count copies of @c at offset @at. */
void buf_fill(struct buf *buf, size_t at, char c, size_t count);

/* Removes the first @len bytes. */
void buf_drop(struct buf *buf, size_t len);

/* The contents as a C string, valid until the next change. */
const char *buf_str(struct buf *buf);
void buf_free(struct buf *buf);

/* Gives @buf, a bytewise copy of another, bytes of its own. Returns false if memory runs out. */
bool buf_unshare(struct buf *buf);
