// SPDX-License-Identifier: MIT
#include "report/format.h"

#include "report/output.h"
#include "util/clock.h"

void format_duration(struct buf *out, double ns)
{
	static const char *const units[] = { "µs", "ms", "s" };
	double value = ns / 1000;
	size_t unit = 0;

	if (ns < 999.5) {
		buf_printf(out, "%.0fns", ns);
		return;
	}
	for (; value >= 999.95 && unit + 1 < ARRAY_SIZE(units); unit++)
		value /= 1000;
	buf_printf(out, "%.*f%s", (value < 9.9995) + (value < 99.995) + (value < 999.95), value,
		   units[unit]);
}

u64 format_unit_ns(void)
{
	return output.milliseconds ? NS_PER_MS : NS_PER_US;
}

const char *format_unit_suffix(void)
{
	return output.milliseconds ? "ms" : "µs";
}

const char *format_unit_name(void)
{
	return output.milliseconds ? "ms" : "us";
}

void format_fixed_duration(struct buf *out, u64 ns)
{
	u64 parts = output.milliseconds ? 1000 : 10;
	u64 step = format_unit_ns() / parts;
	u64 steps = (ns + step / 2) / step;

	buf_put_uint(out, steps / parts, 1);
	buf_putc(out, '.');
	buf_put_uint(out, steps % parts, output.milliseconds ? 3 : 1);
	buf_puts(out, format_unit_suffix());
}

/* strftime() is slow, and its answer changes once a second. */
struct second {
	time_t at;
	char text[32];
};

static u64 put_second(struct buf *out, struct second *cached, u64 time, bool utc)
{
	u64 wall = clock_to_wall(time);
	time_t at = (time_t)(wall / NS_PER_SEC);
	struct tm parts;

	if (at != cached->at && (utc ? gmtime_r : localtime_r)(&at, &parts)) {
		strftime(cached->text, sizeof(cached->text), utc ? "%FT%T." : "%T.", &parts);
		cached->at = at;
	}
	buf_puts(out, cached->text);
	return wall % NS_PER_SEC;
}

void format_time_of_day(struct buf *out, u64 time)
{
	static struct second cached;

	buf_put_uint(out, put_second(out, &cached, time, false) / NS_PER_US, 6);
}

void format_rfc3339(struct buf *out, u64 time)
{
	static struct second cached;

	buf_put_uint(out, put_second(out, &cached, time, true), 9);
	buf_putc(out, 'Z');
}
