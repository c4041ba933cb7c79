// SPDX-License-Identifier: MIT
/* Parses probe patterns, matches them against USDT sites, and reports those that match none. */
#include "probe/pattern.h"

#include <stdio.h>

#include "probe/demangle.h"
#include "probe/known.h"
#include "util/glob.h"

#define FIELDS_MAX 4
#define NAME_MAX_LEN 1024

static const char *or_any(const char *field)
{
	return *field && !streq(field, "*") ? field : NULL;
}

static void assign_dtrace(struct pattern *pattern, char **fields, size_t count)
{
	if (count > 1)
		pattern->provider = or_any(fields[0]);
	if (count > 2)
		pattern->function = or_any(fields[count - 2]);
	if (count > 3)
		pattern->module = or_any(fields[1]);
	pattern->provider_or_module = count == 3;
}

/* usdt:PATH:name and usdt:PATH:provider:name, where PATH may be empty. */
static void assign_bpftrace(struct pattern *pattern, char **fields, size_t count)
{
	const char *path = or_any(fields[1]);

	if (count == 4)
		pattern->provider = or_any(fields[2]);
	if (path && strchr(path, '/'))
		pattern->real_file = realpath(path, NULL);
	pattern->file = path && !is_glob(path) ? path : NULL;
	pattern->module = path ? base_name(pattern->real_file ?: path) : NULL;
}

int pattern_parse(const char *text, struct pattern *pattern)
{
	char *fields[FIELDS_MAX], *rest;
	size_t count = 0;

	*pattern = (struct pattern){ .text = text, .storage = strdup(text) };
	if (!pattern->storage)
		return fail_memory();
	for (rest = pattern->storage; rest && count < FIELDS_MAX;)
		fields[count++] = strsep(&rest, ":");
	if (rest || !*text) {
		pattern_free(pattern);
		return fail_usage(
			"'%s' is not a probe pattern; write name, provider:name or provider:module:function:name",
			text);
	}
	pattern->name = or_any(fields[count - 1]);
	pattern->nearest.wanted = fields[count - 1];
	if (count > 2 && (streq(fields[0], "usdt") || streq(fields[0], "U")))
		assign_bpftrace(pattern, fields, count);
	else
		assign_dtrace(pattern, fields, count);
	return 0;
}

void pattern_free(struct pattern *pattern)
{
	free(pattern->storage);
	free(pattern->real_file);
	*pattern = (struct pattern){};
}

static const char *with_dashes(const char *name, char copy[NAME_MAX_LEN])
{
	size_t len = 0;

	for (; *name; name++) {
		bool is_pair = starts_with(name, "__");

		copy[len++] = is_pair ? '-' : *name;
		name += is_pair;
	}
	copy[len] = '\0';
	return copy;
}

/* Matches a glob on probe names, in which - and __ are the same. */
static bool probe_name_matches(const char *glob, const char *name)
{
	char glob_copy[NAME_MAX_LEN], name_copy[NAME_MAX_LEN];

	return !glob || glob_matches(glob, name) ||
	       (strlen(glob) < NAME_MAX_LEN && strlen(name) < NAME_MAX_LEN &&
		glob_matches(with_dashes(glob, glob_copy), with_dashes(name, name_copy)));
}

/* libruby stands for libruby-3.1.so.3.1.2, and python3 for python3.11. */
static bool module_matches(const char *glob, const struct binary *binary)
{
	const char *name = binary_name(binary);

	if (!glob || glob_matches(glob, name))
		return true;
	return starts_with(name, glob) && strchr(".-", name[strlen(glob)]);
}

static bool pattern_matches_place(const struct pattern *pattern, const struct usdt *usdt)
{
	const char *function;

	if (!probe_name_matches(pattern->provider, usdt->provider) &&
	    !(pattern->provider_or_module && module_matches(pattern->provider, usdt->binary)))
		return false;
	if (!module_matches(pattern->module, usdt->binary))
		return false;
	if (!pattern->function)
		return true;
	function = usdt_function(usdt) ?: "";
	return glob_matches(pattern->function, function) ||
	       glob_matches(pattern->function, demangle(function, false));
}

bool pattern_matches(const struct pattern *pattern, const struct usdt *usdt)
{
	return probe_name_matches(pattern->name, usdt->name) &&
	       pattern_matches_place(pattern, usdt);
}

bool pattern_is_literal(const struct pattern *pattern)
{
	return pattern->name && !is_glob(pattern->name);
}

int patterns_parse(const strings_t *texts, patterns_t *patterns)
{
	vec_for_each(text, texts) {
		struct pattern pattern;
		int err = pattern_parse(*text, &pattern);

		if (!err && (err = vec_push(patterns, pattern)))
			pattern_free(&pattern);
		if (err)
			return err;
	}
	return 0;
}

void patterns_free(patterns_t *patterns)
{
	vec_for_each(pattern, patterns)
		pattern_free(pattern);
	vec_free(patterns);
}

const struct pattern *patterns_match(patterns_t *patterns, const struct usdt *usdt)
{
	const struct pattern *found = NULL;
	char label[NEAREST_NAME_MAX];

	vec_for_each(pattern, patterns) {
		if (pattern_matches(pattern, usdt)) {
			pattern->matches++;
			if (!found || pattern_is_literal(pattern))
				found = pattern;
		} else if (!pattern->matches) {
			snprintf(label, sizeof(label), "%s:%s", usdt->provider, usdt->name);
			nearest_offer(&pattern->nearest, usdt->name, label);
		}
	}
	return found;
}

bool patterns_choose(patterns_t *patterns, const struct usdt *usdt)
{
	const struct pattern *pattern = patterns_match(patterns, usdt);
	const char *harm = pattern ? known_harm(usdt) : NULL;

	if (!harm || pattern_is_literal(pattern))
		return pattern;
	log_warn_once("%s:%s is left out, because %s; name it in full to trace it", usdt->provider,
		      usdt->name, harm);
	return false;
}

int patterns_check(const patterns_t *patterns)
{
	vec_for_each(pattern, patterns) {
		if (!pattern->matches && !pattern->nearest.count)
			return fail(
				ENOENT,
				"no probe matches '%s': there are no USDT probes at all; use a build that has them, or --wait for a library",
				pattern->text);
		if (!pattern->matches)
			return fail(ENOENT, "no probe matches '%s'; the nearest are %s",
				    pattern->text, nearest_list(&pattern->nearest));
	}
	return 0;
}
