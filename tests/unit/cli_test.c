// SPDX-License-Identifier: MIT
#include "unit.h"

#include "cli/options.h"
#include "cli/values.h"
#include "util/clock.h"

TEST(times_are_read_to_the_nanosecond)
{
	static const struct {
		const char *text;
		u64 ns;
	} good[] = {
		{ "10", 10000000000 },	 { "1.5s", 1500000000 }, { "500ms", 500000000 },
		{ "250us", 250000 },	 { "0.3ms", 300000 },	 { "2m", 120000000000 },
		{ "1h", 3600000000000 },
	};
	static const char *const bad[] = { "",	  "s",	 "-1",	 "1e3",	   "1.2.3",
					   "5 s", "inf", "0x10", "999999h" };
	u64 ns;

	array_for_each(test, good) {
		assert_int_equal(parse_time(test->text, false, &ns), 0);
		assert_int_equal(ns, test->ns);
	}
	array_for_each(text, bad)
		assert_int_equal(parse_time(*text, false, &ns), -EUSAGE);
	assert_int_equal(parse_time("5", true, &ns), -EUSAGE);
	assert_int_equal(parse_time("0", true, &ns), 0);
}

TEST(numbers_neither_wrap_nor_stop_early)
{
	u64 value;

	assert_int_equal(parse_uint("18446744073709551615", &value), 0);
	assert_int_equal(value, UINT64_MAX);
	assert_int_equal(parse_uint("18446744073709551616", &value), -EUSAGE);
	assert_int_equal(parse_uint("-1", &value), -EUSAGE);
	assert_int_equal(parse_uint("12x", &value), -EUSAGE);
	assert_int_equal(parse_size("16M", &value), 0);
	assert_int_equal(value, 16777216);
	assert_int_equal(parse_size("17179869184G", &value), -EUSAGE);
}

TEST(pids_are_separated_by_commas_or_white_space)
{
	static const char *const bad[] = { "", " ", "12x", "0", "-5", "4294967297" };
	static const pid_t expected[] = { 1, 22, 333, 4444 };
	pids_t pids = {};

	assert_int_equal(parse_pids("1,22 333\n4444\n", &pids), 0);
	assert_int_equal(pids.len, ARRAY_SIZE(expected));
	assert_memory_equal(pids.items, expected, sizeof(expected));
	array_for_each(text, bad)
		assert_int_equal(parse_pids(*text, &pids), -EUSAGE);
	vec_free(&pids);
}

static struct {
	bool quiet, stack;
	u64 rows, wait;
	int scale;
} settings;

static const char *const scales[] = { "linear", "log2", NULL };

static const struct opt options[] = {
	{ 'q', "quiet", NULL, "", OPT_FLAG(&settings.quiet) },
	{ 'r', "rows", "N", "", OPT_UINT(&settings.rows, 1, 100) },
	{ 0, "wait", "TIME", "", OPT_TIME(&settings.wait, NS_PER_MS) },
	{ 0, "scale", "SCALE", "", OPT_CHOICE(&settings.scale, scales) },
	{ 0, "stack", NULL, "", OPT_FLAG(&settings.stack), .needs = CAN_PRINT_EVENTS },
	{},
};

static int parse(struct cli *cli, char **argv)
{
	static const struct manual manual = { .name = "tool" };
	static const struct opt_group group = { .opts = options };
	int argc = 0;

	while (argv[argc])
		argc++;
	*cli = (struct cli){ .manual = &manual, .groups = &group, .group_count = 1 };
	return cli_parse(cli, argc, argv);
}

TEST(options_operands_and_a_command_are_told_apart)
{
	char *argv[] = { "tool", "a",  "-qr7", "--scale=log2", "b", "--wait",
			 "2",	 "--", "ls",   "-r",	       NULL };
	struct cli cli;

	assert_int_equal(parse(&cli, argv), 0);
	assert_true(settings.quiet);
	assert_int_equal(settings.rows, 7);
	assert_int_equal(settings.scale, 1);
	assert_int_equal(settings.wait, 2 * NS_PER_SEC);
	assert_int_equal(cli.operands.len, 2);
	assert_string_equal(cli.operands.items[0], "a");
	assert_string_equal(cli.operands.items[1], "b");
	assert_ptr_equal(cli.command, &argv[8]);
	vec_free(&cli.operands);
}

TEST(a_wrong_call_is_explained)
{
	static const struct {
		char *word;
		const char *reason;
	} cases[] = {
		{ "-z", "unknown option -z; see tool --help" },
		{ "--qui", "unknown option --qui; did you mean --quiet?" },
		{ "--stack", "unknown option --stack; see tool --help" },
		{ "--quiet=1", "--quiet takes no value; leave it out" },
		{ "-r", "--rows needs a value; give it as --rows N" },
		{ "-r101", "--rows: 101 is out of range; give 1 to 100" },
		{ "--wait=1us", "--wait: 1us is too short; give 1ms or more" },
		{ "--scale=log", "--scale: 'log' is not known; choose from linear, log2" },
		{ "--", "nothing follows --; give the command to start" },
	};
	struct cli cli;

	array_for_each(test, cases) {
		assert_int_equal(parse(&cli, (char *[]){ "tool", test->word, NULL }), -EUSAGE);
		assert_string_equal(log_reason(), test->reason);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_are_read_to_the_nanosecond),
		cmocka_unit_test(numbers_neither_wrap_nor_stop_early),
		cmocka_unit_test(pids_are_separated_by_commas_or_white_space),
		cmocka_unit_test(options_operands_and_a_command_are_told_apart),
		cmocka_unit_test(a_wrong_call_is_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
