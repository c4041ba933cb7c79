// SPDX-License-Identifier: MIT
/* The names and lines of JavaScript functions, from a heap that is whole, on the move, or damaged.
 */
#include "unit.h"

#include "runtime/v8/code.h"
#include "runtime/v8/lines.h"
#include "runtime/v8/names.h"
#include "runtime/v8/positions.h"

#define BASE 0x10000
#define OBJECT_WORDS 8
#define POINTER(object) (BASE + sizeof(u64) * OBJECT_WORDS * (object) + 1)

enum type {
	TYPE_CONS = 1,
	TYPE_ONE_BYTE = 8,
	TYPE_SHARED = 128,
	TYPE_SCOPE,
	TYPE_SCRIPT,
	TYPE_BYTES,
};

enum object {
	STRING_MAP,
	CONS_MAP,
	SHARED_MAP,
	SCOPE_MAP,
	SCRIPT_MAP,
	SHARED,
	SCOPE,
	SCRIPT,
	NAME,
	PATH,
	SOURCE,
	BYTES_MAP,
	TABLE,
	OBJECTS
};

static const struct v8_layout layout = {
	.function_shared = 24,
	.shared_name = 8,
	.shared_script = 16,
	.script_name = 8,
	.map_type = 8,
	.string_length = 8,
	.string_chars = 16,
	.cons_first = 16,
	.cons_second = 24,
	.thin_actual = 16,
	.external_resource = 16,
	.shared_type = TYPE_SHARED,
	.scope_type = TYPE_SCOPE,
	.script_type = TYPE_SCRIPT,
	.first_nonstring_type = TYPE_SHARED,
	.representation_mask = 7,
	.cons_tag = TYPE_CONS,
	.external_tag = 2,
	.sliced_tag = 3,
	.thin_tag = 5,
	.one_byte_tag = TYPE_ONE_BYTE,
	.script_source = 24,
	.byte_array_types = { TYPE_BYTES },
	.release.position_flags = 1,
};

static const u64 whole[OBJECTS][OBJECT_WORDS] = {
	[STRING_MAP] = { 0, TYPE_ONE_BYTE },
	[CONS_MAP] = { 0, TYPE_CONS },
	[SHARED_MAP] = { 0, TYPE_SHARED },
	[SCOPE_MAP] = { 0, TYPE_SCOPE },
	[SCRIPT_MAP] = { 0, TYPE_SCRIPT },
	[SHARED] = { POINTER(SHARED_MAP), POINTER(SCOPE), POINTER(SCRIPT) },
	[SCOPE] = { POINTER(SCOPE_MAP), 0, POINTER(NAME) },
	[SCRIPT] = { POINTER(SCRIPT_MAP), POINTER(PATH), 0, POINTER(SOURCE) },
	[SOURCE] = { POINTER(STRING_MAP) },
	[BYTES_MAP] = { 0, TYPE_BYTES },
	[TABLE] = { POINTER(BYTES_MAP) },
	[NAME] = { POINTER(STRING_MAP), 1, 'f' },
	[PATH] = { POINTER(STRING_MAP), 1, 'p' },
};

static u64 memory[OBJECTS][OBJECT_WORDS];
static struct frames frames;

static bool read_memory(u64 address, void *to, size_t size)
{
	u64 offset = address - BASE;

	if (offset > sizeof(memory) || size > sizeof(memory) - offset)
		return false;
	memcpy(to, (char *)memory + offset, size);
	return true;
}

/* Puts the heap right again afterwards. */
static const struct frame *read_function(void)
{
	struct v8_heap heap = { &layout, .memory.read = read_memory };
	const struct frame *frame = v8_function(&heap, &frames, POINTER(SHARED));

	v8_heap_free(&heap);
	memcpy(memory, whole, sizeof(memory));
	return frame;
}

TEST(a_function_has_its_name_and_script)
{
	assert_string_equal(read_function()->name, "f p");
	assert_string_equal(read_function()->function, "f");
	assert_string_equal(read_function()->file, "p");
	memory[SCOPE][2] = POINTER(SCRIPT);
	assert_string_equal(read_function()->name, "(anonymous) p");
}

TEST(a_name_that_has_moved_is_unknown_and_not_anonymous)
{
	memory[NAME][0] = POINTER(PATH) - 1;
	assert_null(read_function());
}

TEST(a_string_that_contains_itself_is_unknown)
{
	memory[NAME][0] = POINTER(CONS_MAP);
	memory[NAME][2] = memory[NAME][3] = POINTER(NAME);
	assert_null(read_function());
}

static size_t reads;

static bool count_read(u64 address __maybe_unused, void *to __maybe_unused,
		       size_t size __maybe_unused)
{
	reads++;
	return false;
}

TEST(code_is_not_looked_for_in_the_stack)
{
	struct v8_heap heap = { &layout, .memory.read = count_read, .stack_top = 0x7ffc00000000 };
	struct v8_code code;

	assert_false(v8_code_find(&heap, heap.stack_top - 5000, &code));
	assert_int_equal(reads, 0);
	assert_false(v8_code_find(&heap, 0x7f0000000000, &code));
	assert_int_equal(reads, 1);
}

TEST(a_damaged_heap_gives_a_name_of_bounded_length_or_none)
{
	u64 seed = 1;

	for (int round = 0; round < 20000; round++) {
		const struct frame *frame;

		for (int i = 0; i < 4; i++) {
			u64 word = next_random(&seed), place = next_random(&seed);

			memory[place % OBJECTS][place / OBJECTS % 4] =
				word & 64 ? POINTER(word % OBJECTS) : word >> (word & 63);
		}
		frame = read_function();
		if (frame)
			assert_in_range(strlen(frame->name), 1, FRAME_NAME_MAX + strlen("…"));
	}
}

TEST(every_kind_of_line_end_counts_once_from_the_first_line_of_the_script)
{
	static const char source[] = "a\nb\r\nc\rd";
	static const u32 lines[] = { 11, 11, 12, 12, 12, 13, 13, 14, 14, 0 };
	struct v8_heap heap = { &layout, .memory.read = read_memory };

	memory[SCRIPT][2] = 10ULL << 32;
	memory[SOURCE][1] = strlen(source);
	memcpy(&memory[SOURCE][2], source, sizeof(source));
	for (u32 i = 0; i < ARRAY_SIZE(lines); i++)
		assert_int_equal(v8_line(&heap, POINTER(SCRIPT), i), lines[i]);
	assert_int_equal(v8_line(&heap, POINTER(SHARED), 0), 0);
	v8_heap_free(&heap);
	memcpy(memory, whole, sizeof(memory));
}

TEST(code_has_the_position_of_the_last_entry_that_is_not_after_it)
{
	/* Code 4 is at 100, and code 10 at 97; each is stored plus one. */
	static const u8 table[] = { 10, 0x94, 3, 13, 11 };
	struct v8_heap heap = { &layout, .memory.read = read_memory };

	memory[TABLE][1] = (u64)sizeof(table) << 32;
	memcpy(&memory[TABLE][2], table, sizeof(table));
	assert_int_equal(v8_position_at(&heap, POINTER(TABLE), 3).offset, 0);
	assert_int_equal(v8_position_at(&heap, POINTER(TABLE), 4).offset, 101);
	assert_int_equal(v8_position_at(&heap, POINTER(TABLE), 9).offset, 101);
	assert_int_equal(v8_position_at(&heap, POINTER(TABLE), 10).offset, 98);
	memory[TABLE][1] -= 1ULL << 32;
	assert_int_equal(v8_position_at(&heap, POINTER(TABLE), 10).offset, 0);
	memcpy(memory, whole, sizeof(memory));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_has_its_name_and_script),
		cmocka_unit_test(a_name_that_has_moved_is_unknown_and_not_anonymous),
		cmocka_unit_test(a_string_that_contains_itself_is_unknown),
		cmocka_unit_test(code_is_not_looked_for_in_the_stack),
		cmocka_unit_test(a_damaged_heap_gives_a_name_of_bounded_length_or_none),
		cmocka_unit_test(
			every_kind_of_line_end_counts_once_from_the_first_line_of_the_script),
		cmocka_unit_test(code_has_the_position_of_the_last_entry_that_is_not_after_it),
	};

	memcpy(memory, whole, sizeof(memory));
	return cmocka_run_group_tests(tests, NULL, NULL);
}
