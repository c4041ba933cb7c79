// SPDX-License-Identifier: MIT
/* The kinds of option: each parses a value and stores it in the option's variable. */
#include "cli/table.h"

#include "cli/values.h"
#include "util/buf.h"
#include "util/clock.h"

int opt_flag(const struct opt *opt, const char *text __maybe_unused)
{
	*(bool *)opt->value = true;
	return 0;
}

static int refuse_empty(const struct opt *opt)
{
	return fail_usage("the value is empty; give a %s", opt->meta);
}

int opt_string(const struct opt *opt, const char *text)
{
	*(const char **)opt->value = text;
	return *text ? 0 : refuse_empty(opt);
}

int opt_strings(const struct opt *opt, const char *text)
{
	return *text ? vec_push((strings_t *)opt->value, text) : refuse_empty(opt);
}

int opt_list(const struct opt *opt, const char *text)
{
	char *rest = strdup(text); /* the items point into it for the whole run */
	int err = rest ? 0 : fail_memory();

	while (!err && rest) {
		char *item = strsep(&rest, ",");

		err = opt_strings(opt, item + strspn(item, " "));
	}
	return err;
}

static int store_in_range(const struct opt *opt, const char *text, u64 value)
{
	if (value < opt->min || value > opt->max)
		return fail_usage("%s is out of range; give %llu to %llu", text, opt->min,
				  opt->max);
	*(u64 *)opt->value = value;
	return 0;
}

int opt_uint(const struct opt *opt, const char *text)
{
	u64 value;

	return parse_uint(text, &value) ?: store_in_range(opt, text, value);
}

int opt_size(const struct opt *opt, const char *text)
{
	u64 value;

	return parse_size(text, &value) ?: store_in_range(opt, text, value);
}

int opt_time(const struct opt *opt, const char *text)
{
	int err = parse_time(text, false, opt->value);

	if (!err && *(u64 *)opt->value < opt->min)
		return fail_usage("%s is too short; give %llums or more", text,
				  opt->min / NS_PER_MS);
	return err;
}

int opt_choice(const struct opt *opt, const char *text)
{
	struct buf words = {};
	int err;

	for (int i = 0; opt->choices[i]; i++) {
		if (streq(opt->choices[i], text)) {
			*(int *)opt->value = i;
			return 0;
		}
	}
	for (int i = 0; opt->choices[i]; i++)
		buf_add_item(&words, opt->choices[i]);
	err = fail_usage("'%s' is not known; choose from %s", text, buf_str(&words));
	buf_free(&words);
	return err;
}
