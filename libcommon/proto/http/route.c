// SPDX-License-Identifier: MIT
/* Matches paths against templates, and finds the ids in them. */
#include "proto/http/route.h"

#include <ctype.h>

#include "proto/http/redact.h"

static size_t len_before_query(struct slice url)
{
	size_t len = 0;

	while (len < url.len && url.data[len] != '?' && url.data[len] != '#')
		len++;
	return len;
}

bool url_has_query(struct slice url)
{
	return len_before_query(url) < url.len;
}

struct slice url_path(struct slice url)
{
	const char *host, *path;

	url.len = len_before_query(url);
	if (!url.len || url.data[0] == '/')
		return url;
	host = memmem(url.data, url.len, "://", 3);
	if (!host)
		return url;
	path = memchr(host + 3, '/', url.data + url.len - host - 3);
	return path ? (struct slice){ path, url.data + url.len - path } : (struct slice){ "/", 1 };
}

struct slice path_next_segment(struct slice *path, struct buf *out)
{
	size_t slash = path->data[0] == '/';
	struct slice segment = { path->data + slash, path->len - slash };
	const char *end = memchr(segment.data, '/', segment.len);

	if (out)
		buf_add(out, "/", slash);
	if (end)
		segment.len = end - segment.data;
	*path = (struct slice){ segment.data + segment.len, path->len - slash - segment.len };
	return segment;
}

static struct slice without_parameters(struct slice segment)
{
	const char *end = memchr(segment.data, ';', segment.len);

	return (struct slice){ segment.data, end ? (size_t)(end - segment.data) : segment.len };
}

static bool segment_matches(struct slice pattern, struct slice segment)
{
	if (!memchr(pattern.data, ';', pattern.len))
		segment = without_parameters(segment);
	if (slice_is(pattern, "*") || (pattern.len > 1 && strchr(":{", pattern.data[0])))
		return segment.len > 0;
	return pattern.len == segment.len && memcmp(pattern.data, segment.data, segment.len) == 0;
}

static bool template_matches(const char *text, struct slice path)
{
	struct slice template = { text, strlen(text) };

	while (template.len) {
		if (slice_is(template, "/**"))
			return true;
		if (!path.len || !segment_matches(path_next_segment(&template, NULL),
						  path_next_segment(&path, NULL)))
			return false;
	}
	return !path.len;
}

/* A number or date; a hash or UUID; or a long token, in which digits and letters keep mixing. */
static bool looks_like_id(struct slice segment)
{
	size_t digits = 0, hex = 0, dashes = 0, runs = 0;

	for (size_t i = 0; i < segment.len; i++) {
		u8 c = segment.data[i];

		if (!isalnum(c) && c != '-' && c != '_' && c != '=')
			return false;
		digits += !!isdigit(c);
		hex += !!isxdigit(c);
		dashes += c == '-';
		runs += isdigit(c) && (i == 0 || !isdigit((u8)segment.data[i - 1]));
	}
	if (!digits)
		return false;
	return digits + dashes == segment.len || (hex + dashes == segment.len && hex >= 8) ||
	       (segment.len >= 16 && runs >= 3);
}

/* Not logo@2x.png or react@18.2.0. */
static bool looks_like_email(struct slice segment)
{
	const char *plain = memchr(segment.data, '@', segment.len);
	const char *sign = plain ?: memmem(segment.data, segment.len, "%40", 3);
	const char *end = segment.data + segment.len, *domain, *dot;

	if (!sign || sign == segment.data)
		return false;
	domain = sign + (plain ? 1 : 3);
	dot = memrchr(domain, '.', end - domain);
	if (!dot)
		return memmem(domain, end - domain, "%2E", 3) ||
		       memmem(domain, end - domain, "%2e", 3);
	return end - dot > 2 && isalpha((u8)dot[1]) &&
	       !(dot - domain == 2 && isdigit((u8)domain[0]) && domain[1] == 'x');
}

static const char *find_template(const strings_t *templates, struct slice path)
{
	vec_for_each(template, templates) {
		if (template_matches(*template, path))
			return *template;
	}
	return NULL;
}

bool route_of(struct buf *route, struct slice url, const strings_t *templates)
{
	struct slice path = url_path(url);
	const char *template = find_template(templates, path);
	bool is_secret[REDACT_TEXT_MAX];

	if (!template && path.len > 1 && path.data[path.len - 1] == '/')
		template = find_template(templates, (struct slice){ path.data, path.len - 1 });
	if (template) {
		buf_puts(route, template);
		return true;
	}
	url.len = min(len_before_query(url), (size_t)REDACT_TEXT_MAX);
	redact_find(url, url.len == REDACT_TEXT_MAX, is_secret);
	for (path = url_path(url); path.len;) {
		struct slice segment = without_parameters(path_next_segment(&path, route));

		if (looks_like_id(segment) || looks_like_email(segment) ||
		    (segment.len &&
		     memchr(is_secret + (segment.data - url.data), true, segment.len)))
			buf_puts(route, ":id");
		else
			buf_add(route, segment.data, segment.len);
	}
	return false;
}
