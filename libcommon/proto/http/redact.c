// SPDX-License-Identifier: MIT
/* Replaces the values in a query with "*". */
#include "proto/http/redact.h"

static void put_parameter(struct buf *out, struct slice parameter)
{
	const char *equals = memchr(parameter.data, '=', parameter.len);
	const char *end = parameter.data + parameter.len;

	/* Base64 ends in "=" or "==", and what stands before that is no name. */
	if (equals && equals + 1 < end && equals[1] != '=')
		buf_add(out, parameter.data, equals + 1 - parameter.data);
	if (parameter.len)
		buf_putc(out, '*');
}

void redact(struct buf *out, struct slice text)
{
	size_t at = 0;

	while (at < text.len && text.data[at] != '?' && text.data[at] != '#')
		at++;
	buf_add(out, text.data, at);
	while (at < text.len) {
		struct slice parameter = { text.data + at + 1, text.len - at - 1 };
		const char *next = memchr(parameter.data, '&', parameter.len);

		if (next)
			parameter.len = next - parameter.data;
		buf_putc(out, text.data[at]);
		put_parameter(out, parameter);
		at += 1 + parameter.len;
	}
}
