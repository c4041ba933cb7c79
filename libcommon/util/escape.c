// SPDX-License-Identifier: MIT
/* Validates UTF-8, and escapes text for terminals and for JSON. */
#include "util/escape.h"

static bool is_continuation(u8 byte)
{
	return (byte & 0xc0) == 0x80;
}

static size_t sequence_length(u8 lead)
{
	if (lead < 0x80)
		return 1;
	if (lead < 0xc2 || lead > 0xf4)
		return 0;
	return lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
}

/* Returns the length of the character at @text, or 0 if RFC 3629 does not allow it. */
static size_t decode(const char *text, size_t left, u32 *code)
{
	static const u32 smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const u8 *bytes = (const u8 *)text;
	size_t len = sequence_length(bytes[0]);

	if (!len || len > left)
		return 0;
	*code = len == 1 ? bytes[0] : bytes[0] & (0x7f >> len);
	for (size_t i = 1; i < len; i++) {
		if (!is_continuation(bytes[i]))
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3f);
	}
	if (*code < smallest[len] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return len;
}

static bool is_control(u32 code)
{
	return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
	       code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

/* The letter that follows a backslash for @c in both C and JSON, or 0. */
static char letter_for(char c, char quote)
{
	switch (c) {
	case '\n':
		return 'n';
	case '\r':
		return 'r';
	case '\t':
		return 't';
	case '\\':
		return '\\';
	default:
		return c == quote ? quote : '\0';
	}
}

static size_t escape_one(struct buf *out, const char *text, size_t left, bool json)
{
	char letter = letter_for(text[0], json ? '"' : '\0');
	u32 code = 0;
	size_t len = decode(text, left, &code);

	if (letter) {
		buf_putc(out, '\\');
		buf_putc(out, letter);
	} else if (len && !is_control(code)) {
		buf_add(out, text, len);
	} else if (json) {
		buf_printf(out, "\\u%04x", len ? code : 0xfffd);
	} else {
		for (size_t i = 0; i < (len ?: 1); i++)
			buf_printf(out, "\\x%02x", (u8)text[i]);
	}
	return len ?: 1;
}

static bool is_plain(u8 byte)
{
	return byte >= ' ' && byte <= '~' && byte != '\\' && byte != '"';
}

static void escape(struct buf *out, const char *text, size_t len, bool json)
{
	for (size_t at = 0; at < len;) {
		size_t from = at;

		while (at < len && is_plain(text[at]))
			at++;
		buf_add(out, text + from, at - from);
		if (at < len)
			at += escape_one(out, text + at, len - at, json);
	}
}

void escape_text(struct buf *out, const char *text, size_t len)
{
	escape(out, text, len, false);
}

void escape_json(struct buf *out, const char *text, size_t len)
{
	buf_putc(out, '"');
	escape(out, text, len, true);
	buf_putc(out, '"');
}

size_t utf8_whole(const char *text, size_t len)
{
	for (size_t back = 1; back <= 3 && back <= len; back++) {
		u8 byte = text[len - back];

		if (!is_continuation(byte))
			return sequence_length(byte) > back ? len - back : len;
	}
	return len;
}

size_t utf8_width(const char *text, size_t len)
{
	size_t width = 0;

	for (size_t i = 0; i < len; i++)
		width += !is_continuation(text[i]);
	return width;
}
