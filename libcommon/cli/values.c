// SPDX-License-Identifier: MIT
#include "cli/values.h"

#include <ctype.h>
#include <limits.h>

#include "cli/options.h"
#include "util/buf.h"
#include "util/clock.h"

#define TIME_MAX (NS_PER_SEC * 3600 * 24 * 365 * 10)

struct unit {
	const char *suffix;
	u64 factor;
};

static const struct unit time_units[] = {
	{ "", NS_PER_SEC },
	{ "ns", 1 },
	{ "us", NS_PER_US },
	{ "µs", NS_PER_US },
	{ "ms", NS_PER_MS },
	{ "s", NS_PER_SEC },
	{ "m", 60 * NS_PER_SEC },
	{ "h", 3600 * NS_PER_SEC },
	{},
};

static const struct unit size_units[] = {
	{ "", 1 },	  { "k", 1 << 10 }, { "K", 1 << 10 }, { "m", 1 << 20 },
	{ "M", 1 << 20 }, { "g", 1 << 30 }, { "G", 1 << 30 }, {},
};

static u64 find_factor(const struct unit *units, const char *suffix)
{
	for (; units->suffix; units++) {
		if (streq(units->suffix, suffix))
			return units->factor;
	}
	return 0;
}

/* Returns what follows the digits, or NULL if there are none or too many. */
static const char *read_digits(const char *text, u64 *value)
{
	const char *at = text;

	for (*value = 0; isdigit((u8)*at); at++) {
		if (__builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, *at - '0', value))
			return NULL;
	}
	return at == text ? NULL : at;
}

bool is_all_digits(const char *text)
{
	return *text && !text[strspn(text, "0123456789")];
}

int parse_uint(const char *text, u64 *value)
{
	const char *rest = read_digits(text, value);

	return rest && !*rest ? 0 : fail_usage("cannot read '%s'; give a whole number", text);
}

int parse_size(const char *text, u64 *bytes)
{
	const char *rest = read_digits(text, bytes);
	u64 factor = rest ? find_factor(size_units, rest) : 0;

	if (!factor || __builtin_mul_overflow(*bytes, factor, bytes))
		return fail_usage("'%s' is not a size; write it like 4096, 512K or 16M", text);
	return 0;
}

int parse_time(const char *text, bool unit_required, u64 *ns)
{
	const char *suffix = text + strspn(text, "0123456789.");
	u64 factor = find_factor(time_units, suffix);
	char *end;
	long double number = strtold(text, &end);

	if (!factor || end == text || end != suffix)
		return fail_usage("'%s' is not a time; write it like 250us, 500ms, 1.5s, 2m or 1h",
				  text);
	if (unit_required && !*suffix && number != 0)
		return fail_usage("'%s' has no unit; write %sms or %sus", text, text, text);
	if (number * factor > TIME_MAX)
		return fail_usage("'%s' is over ten years; give a shorter time", text);
	*ns = (u64)(number * factor + 0.5L);
	return 0;
}

int parse_pids(const char *text, pids_t *pids)
{
	static const char separators[] = ", \t\r\n";
	size_t before = pids->len;

	for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
		size_t len = strcspn(text, separators);
		u64 pid;

		if (read_digits(text, &pid) != text + len || !pid || pid > INT_MAX)
			return fail_usage("'%.*s' is not a PID; give a number that ps shows",
					  (int)len, text);
		if (vec_push(pids, (pid_t)pid))
			return -ENOMEM;
		text += len;
	}
	return pids->len > before ?
		       0 :
		       fail_usage("no PID given; if it came from pgrep, nothing matched");
}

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
