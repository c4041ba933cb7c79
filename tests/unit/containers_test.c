// SPDX-License-Identifier: MIT
#include "unit.h"

#include "util/map.h"
#include "util/vec.h"

TEST(buf_grows_and_keeps_its_bytes)
{
	struct buf buf = {};

	assert_string_equal(buf_str(&buf), "");
	for (int i = 0; i < 10007; i++)
		buf_putc(&buf, 'a' + i % 26);
	buf_printf(&buf, "%40000d", 7);
	assert_int_equal(strlen(buf_str(&buf)), 50007);
	for (int i = 0; i < 10007; i++)
		assert_int_equal(buf.data[i], 'a' + i % 26);
	assert_int_equal(buf.data[50006], '7');
	buf_free(&buf);
}

TEST(buf_inserts_and_drops)
{
	struct buf buf = {};

	buf_puts(&buf, "leftright");
	buf_fill(&buf, 4, '.', 3);
	assert_string_equal(buf_str(&buf), "left...right");
	buf_drop(&buf, 5);
	assert_buf(&buf, "..right");
}

TEST(buf_prints_integers_as_printf_does)
{
	u64 seed = 1;

	for (int i = 0; i < 10000; i++) {
		u64 value = next_random(&seed) >> i % 64;
		struct buf ours = {}, theirs = {};
		int digits = 1 + i % 9;

		buf_put_uint(&ours, value, digits);
		buf_printf(&theirs, "%0*llu", digits, value);
		assert_buf(&ours, buf_str(&theirs));
		buf_free(&theirs);
	}
}

TEST(map_agrees_with_an_array)
{
	u64 *model[1009] = {}, seed = 2;
	struct map map = {};
	size_t len = 0;

	for (int i = 0; i < 100000; i++) {
		u64 key = next_random(&seed) % ARRAY_SIZE(model);

		assert_ptr_equal(map_find(&map, &key, sizeof(key)), model[key]);
		if (model[key]) {
			assert_int_equal(*model[key], key);
			map_remove(&map, model[key]);
			model[key] = NULL;
			len--;
		} else {
			model[key] = map_ensure(&map, &key, sizeof(key), sizeof(u64));
			assert_int_equal(*model[key], 0);
			*model[key] = key;
			len++;
		}
		assert_int_equal(map.len, len);
	}
	map_free(&map);
}

TEST(map_iterates_from_the_least_recently_touched)
{
	struct buf order = {};
	struct map map = {};

	for (size_t len = 1; len <= 3; len++)
		assert_non_null(map_add(&map, "abc", len, sizeof(int)));
	map_touch(&map, map_find(&map, "a", 1));
	map_for_each(int, value, &map) {
		buf_printf(&order, "%s ", (const char *)map_key(value, NULL));
		map_remove(&map, value);
	}
	assert_buf(&order, "ab abc a ");
	assert_null(map_oldest(&map));
	map_free(&map);
}

static int compare_pids(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

TEST(vec_pushes_removes_and_sorts)
{
	pids_t pids = {};
	pid_t expected = 0;

	for (pid_t pid = 100; pid > 0; pid--)
		assert_int_equal(vec_push(&pids, pid), 0);
	vec_remove(&pids, 0);
	vec_sort(&pids, compare_pids);
	vec_for_each(pid, &pids)
		assert_int_equal(*pid, ++expected);
	assert_int_equal(expected, 99);
	vec_free(&pids);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(buf_grows_and_keeps_its_bytes),
		cmocka_unit_test(buf_inserts_and_drops),
		cmocka_unit_test(buf_prints_integers_as_printf_does),
		cmocka_unit_test(map_agrees_with_an_array),
		cmocka_unit_test(map_iterates_from_the_least_recently_touched),
		cmocka_unit_test(vec_pushes_removes_and_sorts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
