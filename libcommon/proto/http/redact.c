// SPDX-License-Identifier: MIT
/*
 * Several passes mark the bytes to hide. They run on the text as it is, and again after each round
 * of percent-decoding, which uncovers nested URLs. A mark is always set on the original bytes.
 */
#include "proto/http/redact.h"

#include <ctype.h>

#include "proto/http/credential.h"

#define DECODINGS_MAX 3
#define SCHEME_MAX 16 /* of an Authorization header, such as "Bearer" */

/* The text after some rounds of decoding. */
struct view {
	char text[REDACT_TEXT_MAX];
	u16 origin[REDACT_TEXT_MAX + 1]; /* each byte's offset in the original, and then its end */
	size_t len;
	bool is_cut;
	bool *is_secret; /* by offset in the original */
};

static void mark(struct view *view, size_t from, size_t to)
{
	memset(view->is_secret + view->origin[from], true, view->origin[to] - view->origin[from]);
}

/* Inlined and unrolled, so that a literal @set becomes a few comparisons. */
static inline __attribute__((always_inline)) bool is_one_of(char c, const char *set)
{
	bool found = false;

#pragma GCC unroll 8
	for (size_t i = 0; i < __builtin_strlen(set); i++)
		found |= c == set[i];
	return found;
}

/* The offset of the first of @stops at or after @at, or else the end. */
static inline __attribute__((always_inline)) size_t skip_to(const struct view *view, size_t at,
							    const char *stops)
{
	while (at < view->len && !is_one_of(view->text[at], stops))
		at++;
	return at;
}

static int hex_value(char digit)
{
	return isdigit((u8)digit) ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

/* Decodes @len bytes in place, moving @origin along unless it is NULL. Returns the new length. */
static size_t percent_decode(char *text, size_t len, u16 *origin)
{
	size_t out = 0;

	for (size_t at = 0; at < len; at++, out++) {
		if (origin)
			origin[out] = origin[at];
		if (text[at] == '%' && at + 2 < len && isxdigit((u8)text[at + 1]) &&
		    isxdigit((u8)text[at + 2])) {
			text[out] = (char)(hex_value(text[at + 1]) << 4 | hex_value(text[at + 2]));
			at += 2;
		} else {
			text[out] = text[at];
		}
	}
	if (origin)
		origin[out] = origin[len];
	return out;
}

static bool is_name_byte(char c)
{
	return isalnum((u8)c) || is_one_of(c, "_-.%[]+$");
}

/* Whether the name that ends at offset @end is that of a credential. */
static bool ends_secret_name(const struct view *view, size_t end)
{
	char name[REDACT_TEXT_MAX];
	size_t start = end, len;

	while (start && is_name_byte(view->text[start - 1]))
		start--;
	memcpy(name, view->text + start, end - start);
	len = percent_decode(name, end - start, NULL);
	return credential_is_name((struct slice){ name, len });
}

/* A ";" in a query ends a value only if another "name=" follows: a password may have one. */
static size_t query_value_end(const struct view *view, size_t at)
{
	for (;;) {
		size_t end = skip_to(view, at, "&#;");

		if (end == view->len || view->text[end] != ';')
			return end;
		at = end + 1;
		at += at < view->len && view->text[at] == ' ';
		while (at < view->len && is_name_byte(view->text[at]))
			at++;
		if (at > end + 1 && at + 1 < view->len && view->text[at] == '=' &&
		    !is_one_of(view->text[at + 1], "=&"))
			return end;
	}
}

static size_t json_string_end(const struct view *view, size_t at)
{
	while (at < view->len && view->text[at] != '"')
		at += view->text[at] == '\\' ? 2 : 1;
	return min(at, view->len);
}

/* Marks the value of a JSON member, if the ":" at @at follows a secret name. Returns its end. */
static size_t mark_json_member(struct view *view, size_t at)
{
	size_t start = at + 1, end;

	if (!at || view->text[at - 1] != '"' || !ends_secret_name(view, at - 1))
		return at;
	while (start < view->len && is_one_of(view->text[start], " +"))
		start++;
	if (start < view->len && view->text[start] == '"')
		end = json_string_end(view, ++start);
	else
		end = skip_to(view, start, "}&");
	mark(view, start, end);
	return end;
}

/* Marks the values in name=value and "name":"value" whose names are those of credentials. */
static void mark_parameters(struct view *view)
{
	bool in_path = false, in_query = false;

	for (size_t at = 0; at < view->len; at++) {
		char c = view->text[at];

		in_query |= c == '?' || c == '#';
		in_path = !in_query && c != ' ' && (in_path || c == '/');
		if (c == ':') {
			at = mark_json_member(view, at);
		} else if (c == '=' && ends_secret_name(view, at)) {
			size_t end =
				in_path ? skip_to(view, at, "/;?#") : query_value_end(view, at);

			mark(view, at + 1, end);
			at = end - 1;
		}
	}
}

static bool is_port(const struct view *view, size_t from, size_t to)
{
	while (from < to && isdigit((u8)view->text[from]))
		from++;
	return from == to || is_one_of(view->text[from], "&;,>\"'%)");
}

/* Marks the password in the authority, "user:password@host", at @start. Returns its end. */
static size_t mark_password(struct view *view, size_t start)
{
	size_t end = skip_to(view, start, "/?# ");
	const char *colon = memchr(view->text + start, ':', end - start);
	const char *at_sign = memrchr(view->text + start, '@', end - start);
	size_t from = colon ? colon + 1 - view->text : 0;

	if (at_sign) {
		if (colon && colon < at_sign)
			mark(view, from, at_sign - view->text);
	} else if (colon && start && view->text[start] != '[' &&
		   (!is_port(view, from, end) || (end == view->len && view->is_cut))) {
		/* The password has an unescaped "/", "?" or "#", or its "@" was cut off. */
		end = skip_to(view, end, "@ ");
		if (end < view->len ? view->text[end] == '@' : view->is_cut)
			mark(view, from, end);
	}
	return end;
}

static void mark_passwords(struct view *view)
{
	/* The target of a CONNECT has no scheme. */
	for (size_t at = mark_password(view, 0); at + 2 < view->len; at++) {
		if (view->text[at] == '/' && view->text[at + 1] == '/' &&
		    (!at || is_one_of(view->text[at - 1], ":=")))
			at = mark_password(view, at + 2) - 1;
	}
}

static bool is_token_byte(char c)
{
	return isalnum((u8)c) || is_one_of(c, "_-.:=+~%");
}

/* Marks each token of a known form, wherever it stands. */
static void mark_tokens(struct view *view)
{
	size_t end = 0;

	for (size_t at = 0; at < view->len; at++) {
		if (!isalpha((u8)view->text[at]) || (at && isalnum((u8)view->text[at - 1])))
			continue;
		for (end = max(end, at); end < view->len && is_token_byte(view->text[end]);)
			end++;
		if (credential_is_token((struct slice){ view->text + at, end - at },
					view->is_cut && end == view->len)) {
			mark(view, at, end);
			at = end;
		}
	}
}

/* Marks the segments of paths that are secret because of the segments before them. */
static void mark_segments(struct view *view)
{
	struct slice before[3] = { { "" }, { "" }, { "" } };

	for (size_t at = skip_to(view, 0, "/"); at < view->len; at = skip_to(view, at, "/")) {
		size_t start = at + 1;
		struct slice segment;

		at = skip_to(view, start, "/?#&; >");
		segment = (struct slice){ view->text + start, at - start };
		if (credential_is_segment(segment, before))
			mark(view, start, at);
		memmove(before + 1, before, 2 * sizeof(*before));
		before[0] = segment;
	}
}

void redact_find(struct slice text, bool is_cut, bool is_secret[REDACT_TEXT_MAX])
{
	struct view view; /* too large to clear for each request */

	view.len = min(text.len, (size_t)REDACT_TEXT_MAX);
	view.is_cut = is_cut || view.len < text.len;
	view.is_secret = is_secret;
	view.origin[view.len] = view.len;
	for (size_t i = 0; i < view.len; i++) {
		view.text[i] = text.data[i];
		view.origin[i] = i;
		is_secret[i] = false;
	}
	for (size_t round = 0, len = 0; round <= DECODINGS_MAX && len != view.len; round++) {
		mark_parameters(&view);
		mark_passwords(&view);
		mark_tokens(&view);
		mark_segments(&view);
		len = view.len;
		view.len = percent_decode(view.text, len, view.origin);
	}
}

/* Marks the value of the parameter from @start to @end. One with no name may be a bare token. */
static void mark_value(const char *text, size_t start, size_t end, bool *is_hidden)
{
	const char *equals = memchr(text + start, '=', end - start);

	/* Base64 ends in "=" or "==", and what stands before that is no name. */
	if (equals && equals + 1 < text + end && equals[1] != '=')
		start = equals + 1 - text;
	memset(is_hidden + start, true, end - start);
}

/* For --redact: the values after a ";" in the path, and all those after the first "?" or "#". */
static void mark_all_values(struct slice text, bool *is_hidden)
{
	bool in_path = false, in_query = false;

	for (size_t at = 0, end; at < text.len; at = end) {
		char c = text.data[at];

		end = at + 1;
		in_query |= c == '?' || c == '#';
		in_path = c != ' ' && (in_path || c == '/');
		if (!in_query && !(in_path && c == ';' && end < text.len && text.data[end] != ' '))
			continue;
		while (end < text.len && !is_one_of(text.data[end], in_query ? "&" : "/;?#"))
			end++;
		mark_value(text.data, at + 1, end, is_hidden);
	}
}

/* How much of a secret header may be shown: the scheme of an Authorization, with its space. */
static size_t scheme_len(const char *header, struct slice text)
{
	size_t len = 0;

	while (len < text.len && isalpha((u8)text.data[len]))
		len++;
	if (!strcasestr(header, "authorization") || len > SCHEME_MAX || len == text.len)
		return 0;
	return text.data[len] == ' ' ? len + 1 : 0;
}

void redact(struct buf *out, const char *header, struct slice text, bool is_cut,
	    enum redaction redaction)
{
	size_t len = min(text.len, (size_t)REDACT_TEXT_MAX);
	bool is_hidden[REDACT_TEXT_MAX];

	if (redaction == REDACT_NOTHING || !len) {
		buf_add(out, text.data, text.len);
		return;
	}
	redact_find(text, is_cut, is_hidden);
	if (redaction == REDACT_VALUES)
		mark_all_values((struct slice){ text.data, len }, is_hidden);
	if (header && credential_is_name((struct slice){ header, strlen(header) })) {
		size_t shown = scheme_len(header, text);

		memset(is_hidden + shown, true, len - shown);
	}
	for (size_t at = 0, end = 0; at < len; at = end) {
		while (end < len && is_hidden[end] == is_hidden[at])
			end++;
		if (is_hidden[at])
			buf_putc(out, '*');
		else
			buf_add(out, text.data + at, end - at);
	}
	if (text.len > len && !is_hidden[len - 1])
		buf_putc(out, '*');
}
