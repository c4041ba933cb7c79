// SPDX-License-Identifier: MIT
#include "unit.h"

#include "util/escape.h"
#include "util/nearest.h"

TEST(untrusted_bytes_stay_data)
{
	static const struct {
		const char *raw, *text, *json;
	} cases[] = {
		{ "/a b?c=\"d\"", "/a b?c=\"d\"", "\"/a b?c=\\\"d\\\"\"" },
		{ "µ€😀", "µ€😀", "\"µ€😀\"" },
		{ "\r\n\t\\", "\\r\\n\\t\\\\", "\"\\r\\n\\t\\\\\"" },
		{ "\x1b[2J\x7f", "\\x1b[2J\\x7f", "\"\\u001b[2J\\u007f\"" },
		{ "\xc2\x9b", "\\xc2\\x9b", "\"\\u009b\"" },
		{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8", "\"\\u2028\"" },
		{ "\x9b\xff", "\\x9b\\xff", "\"\\ufffd\\ufffd\"" },
		/* Too long an encoding, a surrogate, and a character that ends early. */
		{ "\xe0\x80\xaf", "\\xe0\\x80\\xaf", "\"\\ufffd\\ufffd\\ufffd\"" },
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80", "\"\\ufffd\\ufffd\\ufffd\"" },
		{ "\xe2\x82", "\\xe2\\x82", "\"\\ufffd\\ufffd\"" },
	};
	struct buf out = {};

	array_for_each(test, cases) {
		escape_text(&out, test->raw, strlen(test->raw));
		assert_buf(&out, test->text);
		escape_json(&out, test->raw, strlen(test->raw));
		assert_buf(&out, test->json);
	}
	escape_text(&out, "a\0b", 3);
	assert_buf(&out, "a\\x00b");
}

TEST(a_cut_keeps_whole_characters)
{
	static const size_t whole[] = { 0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10 };
	static const char text[] = "aµ€😀";

	for (size_t len = 0; len < ARRAY_SIZE(whole); len++)
		assert_int_equal(utf8_whole(text, len), whole[len]);
	assert_int_equal(utf8_width(text, strlen(text)), 4);
}

TEST(the_nearest_names_come_first_and_once)
{
	static const char *const names[] = { "checkpoint", "quarry", "query",
					     "sort",	   "query",  "fury" };
	struct nearest nearest = { .wanted = "qery" };

	assert_false(nearest_is_close(&nearest));
	nearest_offer(&nearest, names[0], names[0]);
	assert_false(nearest_is_close(&nearest));
	array_for_each(name, names)
		nearest_offer(&nearest, *name, *name);
	assert_true(nearest_is_close(&nearest));
	assert_string_equal(nearest_list(&nearest), "query, fury, quarry");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(untrusted_bytes_stay_data),
		cmocka_unit_test(a_cut_keeps_whole_characters),
		cmocka_unit_test(the_nearest_names_come_first_and_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
