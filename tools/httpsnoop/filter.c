// SPDX-License-Identifier: MIT
/* Matching requests against --method, --path and --status. */
#include "filter.h"

#include <ctype.h>

#include "proto/http/route.h"
#include "util/glob.h"

static bool is_status_pattern(const char *text)
{
	return strlen(text) == 3 && text[0] >= '1' && text[0] <= '9' &&
	       strspn(text + 1, "0123456789xX") == 2;
}

int filter_check(const struct filter *filter)
{
	vec_for_each(method, &filter->methods) {
		if (strchr(*method, ' '))
			return fail_usage("--method '%s' is no method; write it as in GET,POST",
					  *method);
	}
	vec_for_each(path, &filter->paths) {
		if (**path != '/' && **path != '*')
			return fail_usage("--path '%s' is no path; write it as in '/users/*'",
					  *path);
	}
	vec_for_each(status, &filter->statuses) {
		if (!is_status_pattern(*status))
			return fail_usage("--status '%s' is no status; write it as in 404,5xx",
					  *status);
	}
	return 0;
}

static bool takes_method(const struct filter *filter, const char *method)
{
	vec_for_each(wanted, &filter->methods) {
		if (!strcasecmp(*wanted, method))
			return true;
	}
	return !filter->methods.len;
}

static bool takes_url(const struct filter *filter, struct slice url)
{
	vec_for_each(glob, &filter->paths) {
		struct slice path = url_path(url);

		if (path.len && glob_matches_bytes(*glob, path.data, path.len))
			return true;
	}
	return !filter->paths.len;
}

bool filter_takes_request(const struct filter *filter, const struct exchange *exchange)
{
	return takes_method(filter, exchange->method) &&
	       takes_url(filter, slice_of(&exchange->url));
}

static bool status_matches(const char *pattern, unsigned int status)
{
	for (size_t i = 3; i-- > 0; status /= 10) {
		if (isdigit((u8)pattern[i]) && (unsigned int)(pattern[i] - '0') != status % 10)
			return false;
	}
	return true;
}

bool filter_takes_status(const struct filter *filter, unsigned int status)
{
	vec_for_each(pattern, &filter->statuses) {
		if (status_matches(*pattern, status))
			return true;
	}
	return !filter->statuses.len;
}

bool filter_cannot_judge(const struct filter *filter, const struct exchange *exchange)
{
	bool method = takes_method(filter, exchange->method);
	bool url = takes_url(filter, slice_of(&exchange->url));
	bool status = filter_takes_status(filter, exchange->status);

	return !(method && url && status) && (method || !exchange->method[0]) &&
	       (url || !exchange->url.len) && (status || !exchange->status);
}

void filter_warn_unjudged(u64 open, u64 ended)
{
	struct buf counts = {};

	if (open)
		buf_printf(&counts, "%llu open request%s", open, plural(open));
	if (ended)
		buf_printf(&counts, "%s%llu ended request%s", open ? " and " : "", ended,
			   plural(ended));
	if (open || ended)
		log_warn(
			"left out %s whose status, method or path is unknown; run without --status, --method and --path to see all",
			buf_str(&counts));
	buf_free(&counts);
}
