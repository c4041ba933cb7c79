// SPDX-License-Identifier: MIT
/* The names of functions: demangling, Go's function table, frames, and profiles. */
#include "unit.h"

#include "probe/demangle.h"
#include "probe/golang.h"
#include "profile/profile.h"
#include "stack/kernel.h"
#include "stack/table.h"
#include "stack/unwind.h"

#define TEXT 0x1000

static const struct go_table {
	u32 magic;
	u8 sizes[4];
	u64 counts[3], names_at, others_at[3], functions_at;
	char names[16];
	u32 entries[3][2], records[2][8];
} table = {
	.magic = 0xfffffff1,
	.sizes = { 0, 0, 1, 8 },
	.counts = { 2 },
	.names_at = offsetof(struct go_table, names),
	.functions_at = offsetof(struct go_table, entries),
	.names = "main.a\0main.b",
	.entries = { { 0, 24 }, { 16, 56 }, { 48 } },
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

static void keep_outermost_kernel_frame(void *frame, const struct origin *origin __maybe_unused,
					const struct stack *stack)
{
	/* The last is "[broken]", since the process is unknown. */
	*(const struct frame **)frame = stack->frames[stack->depth - 2];
}

TEST(a_kernel_stack_that_fills_its_room_is_marked)
{
	static struct sample sample = { .kernel_depth = SAMPLE_KERNEL_DEPTH - 1 };
	const struct frame *frame = NULL;
	struct session session = {};

	unwinder_add(&session, (const struct frame_reader *[]){ NULL }, 0,
		     (struct stack_sink){ keep_outermost_kernel_frame, &frame });
	consumers_tell(&session, record, &sample.record, sizeof(sample), NULL);
	assert_int_equal(frame->kind, FRAME_KERNEL);
	sample.kernel_depth++;
	consumers_tell(&session, record, &sample.record, sizeof(sample), NULL);
	assert_string_equal(frame->name, "[cut]");
	consumers_free(&session);
}

TEST(only_a_64_bit_process_gets_the_names_of_our_vdso)
{
	const u64 high = 0x7fff00000000, low = 0xf7f00000;
	struct attachments symbols = {};
	u64 offset = 0;

	while (offset < 1 << 16 &&
	       !ends_with(vdso_name(&symbols, high, high + offset), "_clock_gettime"))
		offset++;
	assert_in_range(offset, 1, (1 << 16) - 1);
	assert_string_equal(vdso_name(&symbols, low, low + offset), "[vdso]");
	assert_string_equal(vdso_name(&symbols, high, high), "[vdso]"); /* its ELF header */
	attachments_free(&symbols);
}

TEST(a_large_table_keeps_its_names_when_it_is_paged_out)
{
	const u64 count = 20011;
	struct table names = {};
	char name[128];

	for (u64 i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "%0100llu", i);
		assert_int_equal(table_add(&names, TEXT + 16 * i, 16, name), 0);
	}
	table_sort(&names);
	table_page_out(&names);
	assert_true(names.is_paged_out);
	for (u64 i = 0; i < count; i += 10) {
		snprintf(name, sizeof(name), "%0100llu", i);
		assert_string_equal(table_find(&names, TEXT + 16 * i + 15, NULL), name);
	}
	table_free(&names);
}

TEST(frames_differ_by_function_file_and_line)
{
	struct frames frames = {};
	const struct frame *frame = frame_get_at(&frames, FRAME_JAVASCRIPT, "get a", "b.js", 7);

	assert_string_equal(frame->name, "get a b.js");
	assert_string_equal(frame->function, "get a");
	assert_string_equal(frame->file, "b.js");
	assert_int_equal(frame->line, 7);
	assert_ptr_equal(frame, frame_get_at(&frames, FRAME_JAVASCRIPT, "get a", "b.js", 7));
	assert_ptr_not_equal(frame, frame_get_at(&frames, FRAME_JAVASCRIPT, "get a", "b.js", 8));
	assert_ptr_not_equal(frame, frame_get_at(&frames, FRAME_JAVASCRIPT, "get", "a b.js", 7));
	frames_free(&frames);
}

TEST(a_profile_adds_up_weights)
{
	struct frames frames = {};
	const struct frame *path[] = { frame_get(&frames, FRAME_NATIVE, "callee"),
				       frame_get(&frames, FRAME_NATIVE, "caller") };
	const struct origin origin = { .comm = "thread" };
	struct profile profile = {};
	const struct node *caller;

	profile_add(&profile, &origin, &(struct stack){ .depth = 2, .frames = path }, 7);
	profile_add(&profile, &origin, &(struct stack){ .depth = 1, .frames = path + 1 }, 11);
	assert_int_equal(profile_link(&profile), 0);
	caller = profile.root.first_child->first_child;
	assert_int_equal(profile.root.weight, 18);
	assert_int_equal(caller->weight, 18);
	assert_int_equal(caller->self, 11);
	assert_int_equal(caller->first_child->self, 7);
	profile_free(&profile);
	frames_free(&frames);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_go_table_gives_each_function_unless_it_is_cut_off),
		cmocka_unit_test(a_damaged_go_table_gives_no_name_outside_it),
		cmocka_unit_test(names_are_demangled),
		cmocka_unit_test(a_bad_name_is_left_as_it_is),
		cmocka_unit_test(a_kernel_stack_that_fills_its_room_is_marked),
		cmocka_unit_test(only_a_64_bit_process_gets_the_names_of_our_vdso),
		cmocka_unit_test(a_large_table_keeps_its_names_when_it_is_paged_out),
		cmocka_unit_test(frames_differ_by_function_file_and_line),
		cmocka_unit_test(a_profile_adds_up_weights),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
