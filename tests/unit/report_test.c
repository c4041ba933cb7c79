// SPDX-License-Identifier: MIT
#include "unit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "report/format.h"
#include "report/layout.h"
#include "report/output.h"
#include "report/row.h"
#include "report/series.h"

static void add_copies(struct hist *hist, u64 value, int count)
{
	while (count--)
		assert_int_equal(hist_add(hist, value), 0);
}

TEST(durations_have_four_digits_in_the_unit_that_fits)
{
	static const struct {
		double ns;
		const char *text;
	} cases[] = {
		{ 0, "0ns" },	       { 999, "999ns" },      { 999.6, "1.000µs" },
		{ 926300, "926.3µs" }, { 999960, "1.000ms" }, { 62490000, "62.49ms" },
		{ 5e9, "5.000s" },     { 3.6e12, "3600s" },
	};
	struct buf out = {};

	array_for_each(test, cases) {
		format_duration(&out, test->ns);
		assert_buf(&out, test->text);
	}
}

TEST(long_times_are_in_seconds_and_fit_their_column)
{
	static const struct {
		u64 ns;
		const char *plain, *with_m;
	} cases[] = {
		{ 999999949, "999999.9µs", "1000.000ms" }, { 999999950, "1.000s", "1000.000ms" },
		{ 9999999499, "10.000s", "9999.999ms" },   { 21322442100, "21.322s", "21.322s" },
		{ 172800000000000, "172800s", "172800s" },
	};
	struct buf out = {};

	array_for_each(test, cases) {
		output.milliseconds = true;
		format_fixed_duration(&out, test->ns);
		output.milliseconds = false;
		assert_buf(&out, test->with_m);
		format_fixed_duration(&out, test->ns);
		assert_buf(&out, test->plain);
	}
}

TEST(log2_rows_have_the_layout_of_bpftrace)
{
	struct hist hist = {};
	struct buf out = {};

	add_copies(&hist, 600000, 2);
	add_copies(&hist, 3000000, 6);
	layout_log2(&out, &hist, true);
	assert_buf(
		&out,
		"[512, 1K)              2 |@@@@@@@@@@@@@@@@@                                   |\n"
		"[1K, 2K)               0 |                                                    |\n"
		"[2K, 4K)               6 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@|\n");
	hist_clear(&hist);
}

TEST(linear_rows_end_at_p99_with_one_more_for_the_rest)
{
	struct hist hist = {};
	struct buf out = {};

	add_copies(&hist, 10, 25);
	add_copies(&hist, 30, 74);
	add_copies(&hist, 200, 1);
	layout_summary(&out, &hist, false);
	layout_linear(&out, &hist, false, 2);
	assert_buf(&out,
		   "samples 100 min 10 max 200 mean 26.70 stdev 19.45 p50 30 p80 30 p95 30 p99 30\n"
		   " 20 | **********                               |  25.0th %-ile\n"
		   " 30 | ******************************           |  99.0th %-ile\n"
		   "200 | *                                        | 100.0th %-ile\n");
	hist_clear(&hist);
}

TEST(bounds_keep_a_decimal_when_a_row_is_about_one_unit)
{
	struct hist hist = {};
	struct buf out = {};

	add_copies(&hist, 100, 1);
	add_copies(&hist, 2900, 1);
	layout_linear(&out, &hist, true, 2);
	assert_buf(&out, "1.5µs | ********************                     |  50.0th %-ile\n"
			 "2.9µs | ********************                     | 100.0th %-ile\n");
	hist_clear(&hist);
}

TEST(equal_values_make_one_linear_row)
{
	struct hist hist = {};
	struct buf out = {};

	add_copies(&hist, 7, 3);
	layout_linear(&out, &hist, false, 10);
	assert_buf(&out, "7 | **************************************** | 100.0th %-ile\n");
	hist_clear(&hist);
}

TEST(one_table_gives_text_and_json)
{
	static const struct column columns[] = {
		{ "status", "STATUS", 6 },
		{ "latency_ns", "LATENCY", 9 },
		{ "url", "URL", -8 },
		{ "offset" },
	};
	static struct row_type type = ROW_TYPE("thing", columns, "STATUS,LATENCY,URL");
	const struct value values[] = {
		value_unknown(),
		value_duration(1250),
		value_bytes("/a\n€", 5, true),
		value_int(-7),
	};

	row_print(&type, values);
	assert_buf(output_buf(), "STATUS   LATENCY URL\n"
				 "     -     1.3µs /a\\n…\n");
	output.json = true;
	row_print(&type, values);
	output.json = false;
	assert_buf(output_buf(), "{\"type\":\"thing\",\"status\":null,\"latency_ns\":1250,"
				 "\"url\":\"/a\\n\",\"offset\":-7,\"truncated\":[\"url\"]}\n");
}

static void put_count(void *context __maybe_unused, struct buf *out, const struct series *series)
{
	series_put_key(out, series, 0);
	buf_printf(out, "=%llu ", series->hist.count);
}

TEST(series_past_the_limit_are_counted_as_other)
{
	static const char *const names[] = { "b", "a", "c", "b", "d", "e" };
	struct series_set set = { .limit = 2 };
	const struct period period = {};

	array_for_each(name, names) {
		struct value key = value_named("span", value_text(*name));

		series_add(&set, &key, 1, 1000);
	}
	assert_int_equal(series_report(&set, &period, put_count, NULL), 0);
	assert_buf(output_buf(), "(other)=3 a=1 b=2 ");
	assert_int_equal(series_report(&set, &period, put_count, NULL), 0);
	assert_buf(output_buf(), "");
	series_set_free(&set);
}

TEST(a_steady_key_gets_in_among_a_thousand_times_as_much_junk)
{
	const struct value steady = value_named("by", value_text("steady"));
	struct series_set set = { .limit = 100 };
	u64 total = 0;

	for (u64 i = 1; i <= 100000; i++) {
		const struct value junk = value_named("by", value_uint(i));

		series_add(&set, i % 1000 ? &junk : &steady, 1, 1);
		assert_true(set.map.len <= 151);
	}
	series_trim(&set);
	/* Its first value is in (other), and each collision of fingerprints costs one more. */
	assert_in_range(series_find(&set, &steady, 1, &metric_latency)->hist.count, 94, 99);
	map_for_each(struct series, series, &set.map)
		total += series->hist.count;
	assert_int_equal(total, 100000);
	series_set_free(&set);
}

static void assert_shortest(double real, bool is_single)
{
	struct buf out = {};
	const char *point;
	char shorter[64];

	format_real(&out, real, is_single);
	point = strchr(buf_str(&out), '.');
	assert_true((is_single ? strtof(out.data, NULL) : strtod(out.data, NULL)) == real);
	if (point && !strchr(point, 'e')) {
		snprintf(shorter, sizeof(shorter), "%.*f", (int)strlen(point) - 2, real);
		assert_true((is_single ? strtof(shorter, NULL) : strtod(shorter, NULL)) != real);
	}
	buf_free(&out);
}

TEST(a_real_has_the_fewest_digits_that_read_back)
{
	u64 seed = 1;

	for (int i = 0; i < 50000; i++) {
		int exponent = (int)(next_random(&seed) % 90) - 30;
		s64 bits = (s64)next_random(&seed);
		const double reals[] = { ldexp((double)bits, exponent - 63), ldexp(1, exponent),
					 (double)(bits % 100000) / 1000 };

		array_for_each(real, reals) {
			assert_shortest(*real, false);
			assert_shortest((float)*real, true);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_real_has_the_fewest_digits_that_read_back),
		cmocka_unit_test(durations_have_four_digits_in_the_unit_that_fits),
		cmocka_unit_test(long_times_are_in_seconds_and_fit_their_column),
		cmocka_unit_test(log2_rows_have_the_layout_of_bpftrace),
		cmocka_unit_test(linear_rows_end_at_p99_with_one_more_for_the_rest),
		cmocka_unit_test(bounds_keep_a_decimal_when_a_row_is_about_one_unit),
		cmocka_unit_test(equal_values_make_one_linear_row),
		cmocka_unit_test(one_table_gives_text_and_json),
		cmocka_unit_test(series_past_the_limit_are_counted_as_other),
		cmocka_unit_test(a_steady_key_gets_in_among_a_thousand_times_as_much_junk),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
