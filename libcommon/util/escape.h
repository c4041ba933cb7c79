/* SPDX-License-Identifier: MIT */
/* Escapes untrusted bytes, so that a terminal or a parser cannot take them as commands. */
#pragma once

#include "util/buf.h"

/*
 * Printable UTF-8 stays. A backslash is doubled; control characters (C1 and those that reorder
 * or break lines too) and bytes that are not UTF-8 become \n, \r, \t or \xNN.
 */
void escape_text(struct buf *out, const char *text, size_t len);

/* A JSON string with its quotes. A byte that is not UTF-8 becomes U+FFFD. */
void escape_json(struct buf *out, const char *text, size_t len);

/* Shortens @len, if need be, so that the text does not end inside a UTF-8 character. */
size_t utf8_whole(const char *text, size_t len);

/* The number of characters in valid UTF-8. */
size_t utf8_width(const char *text, size_t len);
