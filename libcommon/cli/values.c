// SPDX-License-Identifier: MIT
/* Parses numbers, sizes, times and lists of PIDs. */
#include "cli/values.h"

#include <ctype.h>
#include <limits.h>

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

/* Returns what follows the digits, or NULL if there are none or the number overflows. */
static const char *read_digits(const char *text, u64 *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, 10);
	return isdigit((u8)*text) && !errno ? end : NULL;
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
