// SPDX-License-Identifier: MIT
/* Growing, formatting into and editing a byte buffer. */
#include "util/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool buf_grow(struct buf *buf, size_t more)
{
	size_t capacity = max(buf->len + more + 1, buf->capacity * 2);
	char *data;

	if (buf->capacity - buf->len > more)
		return true;
	data = realloc(buf->data, capacity);
	if (!data) {
		buf->failed = true;
		return false;
	}
	buf->data = data;
	buf->capacity = capacity;
	return true;
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	va_list args;
	int len;

	va_start(args, format);
	len = vsnprintf(NULL, 0, format, args);
	va_end(args);
	if (len <= 0 || !buf_grow(buf, len))
		return;
	va_start(args, format);
	buf->len += vsnprintf(buf->data + buf->len, len + 1, format, args);
	va_end(args);
}

void buf_put_uint(struct buf *buf, u64 value, unsigned int digits)
{
	char text[20];
	size_t at = sizeof(text);

	do {
		text[--at] = (char)('0' + value % 10);
		value /= 10;
	} while (at && (value || sizeof(text) - at < digits));
	buf_add(buf, text + at, sizeof(text) - at);
}

void buf_fill(struct buf *buf, size_t at, char c, size_t count)
{
	if (!count || !buf_grow(buf, count))
		return;
	memmove(buf->data + at + count, buf->data + at, buf->len - at);
	memset(buf->data + at, c, count);
	buf->len += count;
}

void buf_drop(struct buf *buf, size_t len)
{
	if (!len)
		return;
	buf->len -= len;
	memmove(buf->data, buf->data + len, buf->len);
}

const char *buf_str(struct buf *buf)
{
	if (!buf->data)
		return "";
	buf->data[buf->len] = '\0';
	return buf->data;
}

void buf_free(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){};
}

bool buf_unshare(struct buf *buf)
{
	struct buf shared = *buf;

	*buf = (struct buf){};
	buf_add(buf, shared.data, shared.len);
	return !buf->failed;
}
