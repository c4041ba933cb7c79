// SPDX-License-Identifier: MIT
/* The names of JavaScript functions, from a heap that is whole, on the move, or damaged. */
#include "unit.h"

#include "runtime/v8/heap.h"

#define BASE 0x10000
#define OBJECT_WORDS 8
#define POINTER(object) (BASE + sizeof(u64) * OBJECT_WORDS * (object) + 1)

enum type {
	TYPE_CONS = 1,
	TYPE_ONE_BYTE = 8,
	TYPE_SHARED = 128,
	TYPE_SCOPE,
	TYPE_SCRIPT,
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
};

static const u64 whole[OBJECTS][OBJECT_WORDS] = {
	[STRING_MAP] = { 0, TYPE_ONE_BYTE },
	[CONS_MAP] = { 0, TYPE_CONS },
	[SHARED_MAP] = { 0, TYPE_SHARED },
	[SCOPE_MAP] = { 0, TYPE_SCOPE },
	[SCRIPT_MAP] = { 0, TYPE_SCRIPT },
	[SHARED] = { POINTER(SHARED_MAP), POINTER(SCOPE), POINTER(SCRIPT) },
	[SCOPE] = { POINTER(SCOPE_MAP), 0, POINTER(NAME) },
	[SCRIPT] = { POINTER(SCRIPT_MAP), POINTER(PATH) },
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
	struct v8_heap heap = { &layout, .read = read_memory };
	const struct frame *frame = v8_frame(&heap, &frames, (u64[]){ POINTER(SHARED), 0 });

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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_has_its_name_and_script),
		cmocka_unit_test(a_name_that_has_moved_is_unknown_and_not_anonymous),
		cmocka_unit_test(a_string_that_contains_itself_is_unknown),
		cmocka_unit_test(a_damaged_heap_gives_a_name_of_bounded_length_or_none),
	};

	memcpy(memory, whole, sizeof(memory));
	return cmocka_run_group_tests(tests, NULL, NULL);
}
