// SPDX-License-Identifier: MIT
#include "unit.h"

#include "cause/pauses.h"

#define UNKNOWN (~0ULL)

static u64 within(const struct pauses *pauses, u32 pid, u32 tid, u64 start, u64 end)
{
	u64 paused;

	return pauses_within(pauses, &(struct origin){ end, pid, tid }, start, end, &paused) ?
		       paused :
		       UNKNOWN;
}

TEST(only_the_overlap_with_own_pauses_counts)
{
	struct pauses pauses = {};

	pauses_add(&pauses, 1, 1, 100, 200);
	pauses_add(&pauses, 1, 0, 300, 310);
	pauses_add(&pauses, 1, 1, 400, 500);
	assert_int_equal(within(&pauses, 1, 1, 150, 407), 50 + 10 + 7);
	assert_int_equal(within(&pauses, 1, 1, 110, 113), 3);
	assert_int_equal(within(&pauses, 1, 1, 200, 300), 0);
	assert_int_equal(within(&pauses, 1, 2, 1, 999), 10);
	assert_int_equal(within(&pauses, 2, 2, 1, 999), 0);
	pauses_forget(&pauses, 1);
	assert_int_equal(pauses.count, 0);
	pauses_free(&pauses);
}

TEST(a_request_older_than_what_is_kept_is_unknown)
{
	const u64 end = 30ULL * PAUSES_MAX;
	struct pauses pauses = {};

	for (u64 time = 0; time < end; time += 10) {
		pauses_add(&pauses, 1, 1, time + 1, time + 4);
		assert_true(pauses.count <= PAUSES_MAX);
	}
	assert_int_equal(within(&pauses, 1, 1, 1, end), UNKNOWN);
	assert_int_equal(within(&pauses, 1, 1, end - 100070, end), 3 * 10007);
	pauses_free(&pauses);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_overlap_with_own_pauses_counts),
		cmocka_unit_test(a_request_older_than_what_is_kept_is_unknown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
