// SPDX-License-Identifier: MIT
/* Which series of a metric are listed, and that no count is lost or goes backwards. */
#include "unit.h"

#include "report/metric_table.h"

#define BUSY_KEY 1

static void count(struct metric_table *table, u64 key, u64 amount)
{
	const struct value labels[] = { value_named("reason", value_text("5xx")),
					value_named("group", value_uint(key % 1000)),
					value_named("key", value_uint(key)) };

	metric_table_get(table, labels, ARRAY_SIZE(labels), amount)->sum += (double)amount;
}

/* Checks each series against the @last file, replaces that, and returns the sum of all. */
static u64 write_file(struct metric_table *table, struct map *last, bool is_last, u64 *new_series)
{
	const struct map *maps[] = { &table->listed, &table->others };
	struct map file = {};
	u64 total = 0;

	metric_table_settle(table, is_last);
	array_for_each(map, maps) {
		map_for_each(struct metric_series, series, *map) {
			size_t size;
			const char *key = map_key(series, &size);
			const double *before = map_find(last, key, size);

			assert_string_equal(metric_label_value(key), "5xx");
			assert_null(map_find(&file, key, size));
			assert_true(!before || *before <= series->data.sum);
			*(double *)map_add(&file, key, size, sizeof(double)) = series->data.sum;
			*new_series += !before;
			total += (u64)series->data.sum;
		}
	}
	assert_true(file.len <= METRIC_LISTED_MAX + METRIC_OTHERS_MAX + 1);
	map_free(last);
	*last = file;
	return total;
}

static void check_junk(u64 per_period, u64 periods, u64 new_series_max)
{
	static const char busy[] = "reason\0005xx\0group\0001\0key\0001";
	u64 key = 1000, total = 0, written = 0, new_series = 0;
	struct metric_table table = {};
	struct map file = {};

	for (u64 period = 0; period < periods; period++) {
		u64 before = written;

		for (u64 i = 0; i < (period ? per_period : 12000); i++, total++)
			count(&table, key++, 1);
		if (period >= periods - 10) {
			count(&table, BUSY_KEY, 10);
			total += 10;
		}
		written = write_file(&table, &file, period + 1 == periods, &new_series);
		assert_true(written >= before);
		assert_true(table.waiting.len <= METRIC_WAITING_MAX);
	}
	assert_int_equal(written, total);
	assert_int_equal(*(double *)map_find(&file, busy, sizeof(busy)), 100);
	assert_true(new_series <= new_series_max);
	map_free(&file);
	metric_table_free(&table);
}

TEST(a_flood_of_junk_makes_no_new_series_and_keeps_no_busy_one_out)
{
	check_junk(1000, 20, METRIC_LISTED_MAX + METRIC_OTHERS_MAX + 2);
}

TEST(a_trickle_of_junk_makes_few)
{
	check_junk(5, 300, METRIC_LISTED_MAX + METRIC_OTHERS_MAX + 2 + 128 + 300 / 60);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_flood_of_junk_makes_no_new_series_and_keeps_no_busy_one_out),
		cmocka_unit_test(a_trickle_of_junk_makes_few),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
