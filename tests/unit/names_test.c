// SPDX-License-Identifier: MIT
/* The names of functions: demangling, Go's function table, and the kernel's frames. */
#include "unit.h"

#include "probe/demangle.h"
#include "probe/golang.h"
#include "stack/kernel.h"
#include "stack/unwind.h"

#define TEXT 0x1000

static const struct go_table {
	u32 magic;
	u8 sizes[4];
	u64 counts[3], names_at, others_at[3], functions_at;
	char names[16];
	u32 entries[3][2], records[2][2];
} table = {
	.magic = 0xfffffff1,
	.sizes = { 0, 0, 1, 8 },
	.counts = { 2 },
	.names_at = offsetof(struct go_table, names),
	.functions_at = offsetof(struct go_table, entries),
	.names = "main.a\0main.b",
	.entries = { { 0, 24 }, { 16, 32 }, { 48 } },
	.records = { { 0, 0 }, { 16, 7 } },
};

static int describe(const struct symbol *symbol, void *out)
{
	buf_printf(out, "%s %llx+%llu;", symbol->name, symbol->address, symbol->size);
	return 0;
}

TEST(a_go_table_gives_each_function_unless_it_is_cut_off)
{
	struct buf out = {};

	go_table_each(&table, sizeof(table), TEXT, describe, &out);
	assert_buf(&out, "main.a 1000+16;main.b 1010+32;");
	go_table_each(&table, sizeof(table) - 1, TEXT, describe, &out);
	assert_buf(&out, "main.a 1000+16;");
}

static int check_inside(const struct symbol *symbol, void *damaged)
{
	assert_in_range((uintptr_t)(symbol->name + strlen(symbol->name)), (uintptr_t)damaged,
			(uintptr_t)damaged + sizeof(table) - 1);
	return 0;
}

TEST(a_damaged_go_table_gives_no_name_outside_it)
{
	u64 seed = 1;

	for (int i = 0; i < 100000; i++) {
		struct go_table damaged = table;

		for (int j = 0; j < 3; j++) {
			u64 random = next_random(&seed);

			((u8 *)&damaged)[random % sizeof(damaged)] = random >> 56;
		}
		go_table_each(&damaged, sizeof(damaged), TEXT, check_inside, &damaged);
	}
}

TEST(names_are_demangled)
{
	assert_string_equal(demangle("_ZN4shop5priceEi", false), "shop::price");
	assert_string_equal(demangle("_ZN4shop5priceEi", true), "shop::price(int)");
	assert_string_equal(demangle("_ZN4shop5price17h0123456789abcdefE", false), "shop::price");
	assert_string_equal(demangle("_RNvCs1234_4shop5price", false), "shop::price");
}

TEST(a_bad_name_is_left_as_it_is)
{
	static const char *const names[] = { "",	"_", "_Z", "_R", "_ZN4sh", "_Z99999999999x",
					     "_RNvB_1a" };

	array_for_each(name, names)
		assert_ptr_equal(demangle(*name, true), *name);
}

TEST(a_kernel_stack_that_fills_its_room_is_marked)
{
	static struct sample sample;
	const struct frame *frames[SAMPLE_KERNEL_DEPTH + 1];
	struct stack stack = { .frames = frames };

	sample.kernel_depth = SAMPLE_KERNEL_DEPTH - 1;
	unwind(&sample, NULL, 0, &stack);
	assert_int_equal(frames[SAMPLE_KERNEL_DEPTH - 2]->kind, FRAME_KERNEL);
	sample.kernel_depth++;
	unwind(&sample, NULL, 0, &stack);
	assert_string_equal(frames[SAMPLE_KERNEL_DEPTH - 1]->name, "[cut]");
	kernel_names_free();
	frames_free();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_go_table_gives_each_function_unless_it_is_cut_off),
		cmocka_unit_test(a_damaged_go_table_gives_no_name_outside_it),
		cmocka_unit_test(names_are_demangled),
		cmocka_unit_test(a_bad_name_is_left_as_it_is),
		cmocka_unit_test(a_kernel_stack_that_fills_its_room_is_marked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
