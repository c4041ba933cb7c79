// SPDX-License-Identifier: MIT
/* Notes, and what users write about probes: patterns, arguments and filters. */
#include "unit.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include "probe/known.h"
#include "probe/pattern.h"
#include "probe/vdso.h"
#include "probesnoop/filter.h"

static const GElf_Ehdr elf64 = { .e_ident = { [EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB } };

static const struct {
	u64 address, base, semaphore;
	char text[sizeof("app\0tick\0008@%rdi")];
} note = { 0x1100, 0x2000, 0x4010, "app\0tick\0008@%rdi" };

TEST(a_note_moves_with_its_base)
{
	struct usdt usdt;

	assert_int_equal(usdt_parse(&elf64, 0x12000, (const char *)&note, sizeof(note), &usdt), 0);
	assert_true(usdt_is(&usdt, "app", "tick"));
	assert_string_equal(usdt.arguments, "8@%rdi");
	assert_int_equal(usdt.address, 0x11100);
	assert_int_equal(usdt.semaphore, 0x14010);
	free(usdt.provider);

	assert_int_equal(usdt_parse(&elf64, 0, (const char *)&note, sizeof(note), &usdt), 0);
	assert_int_equal(usdt.address, 0x1100);
	free(usdt.provider);
}

TEST(a_note_has_its_files_word_size_and_byte_order)
{
	const GElf_Ehdr elf = { .e_ident = { [EI_CLASS] = ELFCLASS32, [EI_DATA] = ELFDATA2MSB } };
	static const char bytes[] = "\1\2\3\4\0\0\0\x10\0\0\0\0p\0n\0";
	struct usdt usdt;

	assert_int_equal(usdt_parse(&elf, 0x20, bytes, sizeof(bytes), &usdt), 0);
	assert_int_equal(usdt.address, 0x01020314);
	assert_int_equal(usdt.semaphore, 0);
	assert_string_equal(usdt.arguments, "");
	free(usdt.provider);
}

TEST(a_note_that_ends_before_its_name_does_is_refused)
{
	const size_t shortest = 3 * sizeof(u64) + sizeof("app\0tick");

	for (size_t len = 0; len <= sizeof(note); len++) {
		struct usdt usdt;
		int err = usdt_parse(&elf64, 0, (const char *)&note, len, &usdt);

		assert_int_equal(err, len < shortest ? -EINVAL : 0);
		if (err)
			continue;
		assert_int_equal(strlen(usdt.arguments), min(len - shortest, strlen("8@%rdi")));
		free(usdt.provider);
	}
}

/* The only site of a library, until the next call. */
static const struct usdt *site(char *provider, const char *name, const char *arguments)
{
	static struct usdt usdt;
	static struct binary binary = {
		.path = "/lib/libruby-3.1.so.3.1.2",
		.header.e_machine = EM_X86_64,
		.usdts = { .items = &usdt, .len = 1 },
	};

	usdt = (struct usdt){ &binary, 0, provider, name, arguments, "gc_marks" };
	return &usdt;
}

static bool matches(const char *text)
{
	struct pattern pattern;
	bool result;

	assert_int_equal(pattern_parse(text, &pattern), 0);
	result = pattern_matches(&pattern, site("ruby", "gc__mark__begin", ""));
	pattern_free(&pattern);
	return result;
}

TEST(patterns_in_every_spelling)
{
	static const char *const right[] = {
		"gc__mark__begin",
		"gc-mark-begin",
		"gc-*",
		"gc_?mark*",
		"*",
		"ruby:",
		":::",
		"ruby*:::",
		"ruby:gc-mark-begin",
		"ruby:gc_marks:*",
		"libruby:gc_*:",
		"ruby:libruby:gc_marks:gc-mark-begin",
		"ruby:libruby-3.1.so::",
		"usdt::ruby:gc__mark__begin",
		"usdt:*:ruby:*",
		"U:libruby:gc__mark__begin",
		"usdt:/absent/libruby-3.1.so.3.1.2:ruby:gc__mark__begin",
	};
	static const char *const wrong[] = {
		"gc",
		"gc_mark_begin",
		"ruby",
		"rub:*",
		"libruby:*",
		"ruby:gc_sweep:*",
		"ruby:librub::",
		"usdt::python:*",
		"usdt:/bin/sh:ruby:*",
	};
	struct pattern pattern;

	array_for_each(text, right)
		assert_true(matches(*text));
	array_for_each(text, wrong)
		assert_false(matches(*text));
	assert_int_equal(pattern_parse("a:b:c:d:e", &pattern), -EUSAGE);
	assert_int_equal(pattern_parse("", &pattern), -EUSAGE);
}

/* Resolved, such a path would name the file outside the process's container. */
TEST(a_pasted_probe_keeps_its_path_as_written)
{
	struct pattern pattern;

	assert_int_equal(pattern_parse("usdt:/proc/self/root/dev/null:a:b", &pattern), 0);
	assert_string_equal(pattern.file, "/proc/self/root/dev/null");
	assert_string_equal(pattern.module, "null");
	pattern_free(&pattern);
}

TEST(arguments_as_users_write_them)
{
	static const char *const wrong[] = {
		"",
		"int",
		"arg",
		"arg12",
		"arg-1",
		"arg1x",
		"arg0:",
		"arg0:long",
		"arg0:int:arg1",
		"arg0:str:3",
		"arg0:str:arg12",
		"arg0:str:arg1:arg2",
		"middle.arg0",
		"nonesuch",
	};
	struct arg arg;

	assert_int_equal(arg_parse("end.arg11:str:arg0", &arg), 0);
	assert_int_equal(arg.end, ARG_AT_END);
	assert_int_equal(arg.index, 11);
	assert_int_equal(arg.type, ARG_STR);
	assert_int_equal(arg.length, 1);
	array_for_each(text, wrong)
		assert_int_equal(arg_parse(*text, &arg), -EUSAGE);
}

TEST(a_list_counts_on_from_the_last_argument)
{
	const char *texts[] = { "int", "str", "arg5", "str:arg0", "arg11", "hex" };
	static const u8 indexes[] = { 0, 1, 5, 6, 11 };
	args_t args = {};

	assert_int_equal(args_parse(&(strings_t){ .items = texts, .len = 6 }, &args), -EUSAGE);
	assert_int_equal(args.len, ARRAY_SIZE(indexes));
	for (size_t i = 0; i < args.len; i++)
		assert_int_equal(args.items[i].index, indexes[i]);
	vec_free(&args);
}

TEST(a_known_probe_completes_an_argument)
{
	const struct usdt *usdt = site("perfspan", "enter", "-8@%rdi -8@%rsi -8@%rdx");
	struct arg named, numbered, foreign;

	assert_int_equal(arg_parse("name", &named), 0);
	assert_int_equal(arg_parse("arg2", &numbered), 0);
	assert_int_equal(arg_parse("query", &foreign), 0);
	assert_true(arg_resolve(&named, usdt) && arg_resolve(&numbered, usdt));
	assert_int_equal(named.index, 2);
	assert_int_equal(numbered.type, ARG_STR);
	assert_int_equal(numbered.length, 2);
	assert_false(arg_resolve(&foreign, usdt));
	assert_null(known_probe(site("perfspan", "enter", "-8@%rdi -8@%rsi")));
}

TEST(a_filters_number_is_exact)
{
	static const struct {
		const char *text;
		u64 whole;
		bool is_negative, has_fraction;
	} cases[] = {
		{ "arg0==5", 5 },
		{ " arg0 >= 0x10 ", 16 },
		{ "arg0 < 1e3", 1000 },
		{ "arg0 != -0", 0 },
		{ "arg0 < 18446744073709551615", UINT64_MAX },
		{ "arg0 > -9223372036854775807", -INT64_MAX, true },
		{ "arg0 <= -2.5", -3, true, true },
		{ "arg0 < 1e30", UINT64_MAX, false, true },
	};
	static const char *const wrong[] = { "", "arg0", "arg0 = 1", "arg0 ==", "== 1", "x > 1" };
	struct filter filter;
	struct arg arg;

	array_for_each(test, cases) {
		assert_int_equal(filter_parse(test->text, &arg, &filter), 0);
		assert_true(filter.is_number);
		assert_int_equal(filter.whole, test->whole);
		assert_int_equal(filter.is_negative, test->is_negative);
		assert_int_equal(filter.has_fraction, test->has_fraction);
	}
	array_for_each(text, wrong)
		assert_int_equal(filter_parse(*text, &arg, &filter), -EUSAGE);
}

/* The type of the item that the filter is given, or a failure. */
static int filtered_type(const char *text, const struct usdt *usdt)
{
	struct site_args args;
	struct filter filter;
	struct fetch fetch;
	struct arg arg;

	assert_int_equal(filter_parse(text, &arg, &filter), 0);
	site_args_of_usdt(&args, usdt);
	return filter_fetch(&filter, &arg, &args, &fetch) ?: fetch.type;
}

TEST(a_literal_makes_a_string_only_of_what_may_be_one)
{
	const struct usdt *usdt = site("app", "tick", "8@%rdi -4@%esi 8f@%rdx 8@%xmm0");

	assert_int_equal(filtered_type("arg0 == 5", usdt), ITEM_UINT);
	assert_int_equal(filtered_type("arg0 == '5'", usdt), ITEM_TEXT);
	assert_int_equal(filtered_type("arg0 ~ 5*", usdt), ITEM_TEXT);
	assert_int_equal(filtered_type("arg0 == 5x", usdt), -EUSAGE);
	assert_int_equal(filtered_type("arg0:str < b", usdt), -EUSAGE);
	assert_int_equal(filtered_type("arg1 ~ 5*", usdt), -EUSAGE);
	assert_int_equal(filtered_type("arg2 ~ 5*", usdt), -EUSAGE);
	assert_int_equal(filtered_type("arg3 == 0", usdt), -EUSAGE);

	usdt = site("ruby", "array__create", "-8@%rdi 8@%rsi -4@%edx");
	assert_int_equal(filtered_type("file == 5", usdt), ITEM_TEXT);
	assert_int_equal(filtered_type("length ~ 5*", usdt), -EUSAGE);
}

/* Stops at clock_gettime, which has a different prefix on each architecture. */
static int check_clock(const struct symbol *symbol, void *vdso)
{
	if (!ends_with(symbol->name, "_clock_gettime"))
		return 0;
	assert_int_equal(getauxval(AT_SYSINFO_EHDR) + symbol->address, dlsym(vdso, symbol->name));
	return 7;
}

TEST(a_vdso_function_is_where_the_loader_finds_it)
{
	void *vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);

	assert_non_null(vdso);
	assert_int_equal(vdso_symbols_each(check_clock, vdso), 7);
	dlclose(vdso);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_note_moves_with_its_base),
		cmocka_unit_test(a_note_has_its_files_word_size_and_byte_order),
		cmocka_unit_test(a_note_that_ends_before_its_name_does_is_refused),
		cmocka_unit_test(patterns_in_every_spelling),
		cmocka_unit_test(a_pasted_probe_keeps_its_path_as_written),
		cmocka_unit_test(arguments_as_users_write_them),
		cmocka_unit_test(a_list_counts_on_from_the_last_argument),
		cmocka_unit_test(a_known_probe_completes_an_argument),
		cmocka_unit_test(a_vdso_function_is_where_the_loader_finds_it),
		cmocka_unit_test(a_filters_number_is_exact),
		cmocka_unit_test(a_literal_makes_a_string_only_of_what_may_be_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
