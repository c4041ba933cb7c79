// SPDX-License-Identifier: MIT
#include "unit.h"

#include <math.h>
#include <stdlib.h>

#include "report/hist.h"
#include "util/clock.h"

#define SAMPLES_MAX 5003

TEST(cells_tile_every_64_bit_value)
{
	assert_int_equal(cell_low(0), 0);
	assert_int_equal(cell_last(CELL_COUNT - 1), UINT64_MAX);
	for (u32 cell = 0; cell < CELL_COUNT; cell++) {
		assert_int_equal(cell_of(cell_low(cell)), cell);
		assert_int_equal(cell_of(cell_last(cell)), cell);
		if (cell)
			assert_int_equal(cell_low(cell), cell_last(cell - 1) + 1);
	}
}

/* From 1 ns to about five hours: even over the powers of two, or crowded into one. */
static size_t draw_samples(u64 seed, u64 *samples)
{
	size_t count = 1 + next_random(&seed) % (seed % 3 ? SAMPLES_MAX : 10);
	u64 crowded = next_random(&seed) % 88;

	for (size_t i = 0; i < count; i++) {
		u64 power = 1ULL << (crowded < 44 ? crowded : next_random(&seed) % 44);

		samples[i] = power + next_random(&seed) % power;
	}
	return count;
}

static int compare_samples(const void *a, const void *b)
{
	return compare_numbers(*(const u64 *)a, *(const u64 *)b);
}

static void assert_describes(const struct hist *hist, u64 *samples, size_t count)
{
	static const unsigned int per_milles[] = { 1, 500, 800, 950, 990, 999, 1000 };
	double mean, squares = 0;
	u64 sum = 0;

	qsort(samples, count, sizeof(*samples), compare_samples);
	for (size_t i = 0; i < count; i++)
		sum += samples[i];
	assert_int_equal(hist->count, count);
	assert_int_equal(hist->sum, sum);
	assert_int_equal(hist->min, samples[0]);
	assert_int_equal(hist->max, samples[count - 1]);

	array_for_each(per_mille, per_milles) {
		u64 exact = samples[(count * *per_mille + 999) / 1000 - 1];

		assert_in_range(hist_percentile(hist, *per_mille), exact - exact / 200,
				exact + exact / 200);
	}

	mean = (double)sum / (double)count;
	for (size_t i = 0; i < count; i++)
		squares += pow((double)samples[i] - mean, 2) / (double)count;
	assert_true(hist_mean(hist) == mean);
	/* Moving each by 0.5% moves the deviation by at most 0.5% of their root mean square. */
	assert_true(fabs(hist_stdev(hist) - sqrt(squares)) <= sqrt(squares + mean * mean) / 200);
}

static void check_seeds(void (*fill)(struct hist *hist, const u64 *samples, size_t count))
{
	static u64 samples[SAMPLES_MAX];
	struct hist hist = {};

	for (u64 seed = 1; seed <= 300; seed++) {
		size_t count = draw_samples(seed, samples);

		fill(&hist, samples, count);
		assert_describes(&hist, samples, count);
		hist_clear(&hist);
	}
}

static void fill_by_value(struct hist *hist, const u64 *samples, size_t count)
{
	for (size_t i = 0; i < count; i++)
		assert_int_equal(hist_add(hist, samples[i]), 0);
}

static void fill_by_merging(struct hist *hist, const u64 *samples, size_t count)
{
	struct hist half = {};

	fill_by_value(hist, samples, count / 2);
	fill_by_value(&half, samples + count / 2, count - count / 2);
	assert_int_equal(hist_merge(hist, &half), 0);
	hist_clear(&half);
}

static void fill_by_cell(struct hist *hist, const u64 *samples, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct cell_count counted = {
			.count = 1,
			.excess = samples[i] - cell_low(cell_of(samples[i])),
			.min = samples[i],
			.max = samples[i],
		};

		assert_int_equal(hist_add_cell(hist, &counted), 0);
	}
}

TEST(percentiles_are_within_half_a_percent_of_exact_ones)
{
	check_seeds(fill_by_value);
}

TEST(merging_loses_nothing)
{
	check_seeds(fill_by_merging);
}

TEST(counting_by_cell_as_the_kernel_does_loses_nothing)
{
	check_seeds(fill_by_cell);
}

TEST(equal_values_have_no_spread_however_long)
{
	const u64 hour = 3600 * NS_PER_SEC, samples[] = { hour, hour, hour };
	struct hist hist = {};

	fill_by_value(&hist, samples, ARRAY_SIZE(samples));
	assert_int_equal(hist_percentile(&hist, 500), hour);
	assert_true(hist_stdev(&hist) == 0);
	hist_clear(&hist);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cells_tile_every_64_bit_value),
		cmocka_unit_test(percentiles_are_within_half_a_percent_of_exact_ones),
		cmocka_unit_test(merging_loses_nothing),
		cmocka_unit_test(counting_by_cell_as_the_kernel_does_loses_nothing),
		cmocka_unit_test(equal_values_have_no_spread_however_long),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
