// SPDX-License-Identifier: MIT
/* Formats durations, times of day and floating-point numbers. */
#include "report/format.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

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

/* The most that fits in a column of ten is 999999.9µs or 9999.999ms. */
#define FIXED_DIGITS_LIMIT 10000000

static void put_seconds(struct buf *out, u64 ns)
{
	double seconds = (double)ns / NS_PER_SEC;

	buf_printf(out, "%.*fs", seconds < 99999 ? 3 : 0, seconds);
}

void format_fixed_duration(struct buf *out, u64 ns)
{
	u64 parts = output.milliseconds ? 1000 : 10;
	u64 step = format_unit_ns() / parts;
	u64 steps = (ns + step / 2) / step;

	if (steps >= FIXED_DIGITS_LIMIT) {
		put_seconds(out, ns);
		return;
	}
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

/*
 * The digits after the point of @mantissa / 2^@shift, by Steele and White's method: they end as
 * soon as they are nearer to this number than to its neighbours.
 */
static void put_fraction(struct buf *out, u64 mantissa, int shift)
{
	const __uint128_t one = (__uint128_t)4 << shift;
	__uint128_t rest = (__uint128_t)mantissa * 4 & (one - 1);
	/* Half the gap to each neighbouring number. Below a power of two, gaps are halved. */
	__uint128_t above = 2, below = mantissa & (mantissa - 1) ? 2 : 1;
	bool may_stay = !rest, may_round_up = false;

	if (rest)
		buf_putc(out, '.');
	while (!may_stay && !may_round_up) {
		int digit = (int)(rest * 10 >> (shift + 2));

		rest = rest * 10 & (one - 1);
		above *= 10;
		below *= 10;
		may_stay = rest < below;
		may_round_up = rest + above > one;
		digit += may_round_up && (!may_stay || 2 * rest > one);
		buf_putc(out, (char)('0' + digit));
	}
}

static void put_real_by_trial(struct buf *out, double real, bool is_single)
{
	char text[32];

	for (int digits = is_single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, real);
		if ((is_single ? strtof(text, NULL) : strtod(text, NULL)) == real)
			break;
	}
	buf_puts(out, text);
}

/* Trying printf() at each precision is slow, so that is only for numbers that need an exponent. */
void format_real(struct buf *out, double real, bool is_single)
{
	int bits = is_single ? FLT_MANT_DIG : DBL_MANT_DIG, exponent;
	double size = fabs(real), fraction = frexp(size, &exponent);

	if (!(size < 1e15) || (size < 1e-4 && size != 0) || exponent > bits) {
		put_real_by_trial(out, real, is_single);
		return;
	}
	if (signbit(real))
		buf_putc(out, '-');
	buf_put_uint(out, (u64)size, 1);
	put_fraction(out, (u64)ldexp(fraction, bits), bits - exponent);
}
