// SPDX-License-Identifier: MIT
/* Each line is a URL: its secrets are hidden, and its route is found and folded. */
#include "fuzz.h"
#include "proto/http/redact.h"
#include "proto/http/route.h"
#include "proto/http/route_tree.h"

/* Whether @part, without its stars, can be had by leaving bytes out of @whole. */
static bool shows_no_more(struct slice part, struct slice whole)
{
	for (size_t i = 0, at = 0; i < part.len; i++) {
		if (part.data[i] == '*')
			continue;
		while (at < whole.len && whole.data[at] != part.data[i])
			at++;
		if (at++ >= whole.len)
			return false;
	}
	return true;
}

static void try_hiding(struct slice url)
{
	static const char secret[] = "?&token=\x01\x02\x01\x02";
	struct buf by_default = {}, redacted = {}, longer = {};

	redact(&by_default, NULL, url, url.len & 1, REDACT_SECRETS);
	redact(&redacted, NULL, url, url.len & 1, REDACT_VALUES);
	assert(by_default.len <= url.len && shows_no_more(slice_of(&by_default), url));
	assert(shows_no_more(slice_of(&redacted), slice_of(&by_default)));

	/* Nothing that comes before a secret can expose it. */
	buf_add(&longer, url.data, url.len);
	buf_puts(&longer, secret);
	by_default.len = 0;
	redact(&by_default, NULL, slice_of(&longer), false, REDACT_SECRETS);
	assert(by_default.data[by_default.len - 1] == '*');
	buf_free(&by_default);
	buf_free(&redacted);
	buf_free(&longer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *templates[] = { "/u/:name", "/static/**" };
	struct route_tree tree = {};

	for (const char *at = (const char *)data, *end = at + size; at < end;) {
		const char *newline = memchr(at, '\n', end - at);
		struct slice url = { at, (newline ?: end) - at };
		struct buf route = {}, folded = {};

		try_hiding(url);
		route_of(&route, url, &(strings_t){ templates, ARRAY_SIZE(templates) });
		assert(route_fold(&tree, &folded, slice_of(&route), url.len % 32) >= 0);
		if (!url.len)
			route_tree_age(&tree);
		buf_free(&route);
		buf_free(&folded);
		at += url.len + !!newline;
	}
	route_tree_free(&tree);
	return 0;
}
