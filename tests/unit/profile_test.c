// SPDX-License-Identifier: MIT
/* Frames with lines, and profiles: their limits, tallies, short names and baselines. */
#include "unit.h"

#include "profile/baseline.h"
#include "profile/summary.h"
#include "util/log.h"

#define ADD(profile, weight, ...)                                                                  \
	({                                                                                         \
		const struct frame *path[] = { __VA_ARGS__ };                                      \
		profile_add(profile, &(struct origin){ .comm = "app" },                            \
			    &(struct stack){ .depth = ARRAY_SIZE(path), .frames = path }, weight); \
	})

static struct frames frames;

static const struct frame *python(const char *function, u32 line)
{
	return frame_get_at(&frames, FRAME_PYTHON, function, "/srv/app.py", line);
}

static const struct frame *native(const char *function)
{
	return frame_get(&frames, FRAME_NATIVE, function);
}

static const struct tally *tally_of(const struct profile *profile, const struct frame *frame)
{
	return map_find(&profile->tallies.functions, &frame->merged, sizeof(void *));
}

static int free_frames(void **state __maybe_unused)
{
	frames_free(&frames);
	return 0;
}

TEST(only_a_script_has_its_file_in_its_name)
{
	const struct frame *frame = frame_get_at(&frames, FRAME_NATIVE, "spin", "work.c", 19);
	struct buf text = {};

	assert_string_equal(frame->name, "spin");
	assert_ptr_equal(frame->merged, native("spin"));
	assert_string_equal(python("get", 7)->name, "get /srv/app.py");
	assert_ptr_equal(python("get", 7)->merged, python("get", 0));
	frame_describe(&text, frame);
	assert_buf(&text, "spin work.c:19");
	frame_describe(&text, python("get", 7));
	assert_buf(&text, "get /srv/app.py:7");
}

TEST(past_the_limit_on_lines_a_frame_keeps_its_function)
{
	for (u32 line = 1; line <= FRAME_PLACES_MAX; line++)
		assert_int_equal(python("get", line)->line, line);
	assert_ptr_equal(python("put", 1), python("put", 0));
	assert_string_equal(python("put", 1)->function, "put");
	assert_ptr_equal(frame_get_at(&frames, FRAME_NATIVE, "spin", "work.c", 1), native("spin"));
}

TEST(lines_merge_unless_they_are_kept)
{
	for (int keeps_lines = 0; keeps_lines <= 1; keeps_lines++) {
		struct profile profile = { .keeps_lines = keeps_lines };

		ADD(&profile, 1, python("get", 7));
		ADD(&profile, 1, python("get", 8));
		assert_int_equal(profile.nodes.len, 2 + keeps_lines);
		profile_free(&profile);
	}
}

TEST(tallies_count_recursion_once_and_find_the_hottest_line)
{
	struct profile profile = {};
	const struct tally *get;

	ADD(&profile, 5, python("get", 7), python("get", 9), native("main"));
	ADD(&profile, 3, python("get", 8), native("main"));
	ADD(&profile, 3, python("get", 8), native("main"));
	ADD(&profile, 13, native("read"), frame_get(&frames, FRAME_PYTHON, "built_in"),
	    python("get", 9), native("main"));
	get = tally_of(&profile, python("get", 0));
	assert_int_equal(get->total, 24);
	assert_int_equal(get->charged[CHARGE_SELF].weight, 11);
	assert_int_equal(get->charged[CHARGE_SELF].hottest_line->line, 8);
	assert_int_equal(get->charged[CHARGE_CALLER].weight, 24);
	assert_int_equal(get->charged[CHARGE_CALLER].hottest_line->line, 9);
	profile_free(&profile);
}

TEST(own_time_stays_right_when_the_nodes_are_used_up)
{
	const u32 count = NODES_MAX;
	struct profile profile = { .keeps_lines = true };
	u64 heavy = 0, light = 0, fitted = 0;

	for (u32 i = 0; i < count; i++)
		fitted += ADD(&profile, 1, native(i % 4 ? "heavy" : "light"),
			      python("b", 1 + i / 400), python("a", 1 + i % 400));
	for (u32 i = 0; i < count; i++)
		ADD(&profile, 1, native(i % 4 ? "heavy" : "light"), python("c", 1),
		    python("b", 1 + i / 400), python("a", 1 + i % 400));
	map_for_each(struct node, node, &profile.nodes) {
		heavy += node->frame == native("heavy") ? node->self : 0;
		light += node->frame == native("light") ? node->self : 0;
	}
	assert_in_range(fitted, 1, count / 2);
	assert_in_range(profile.nodes.len, NODES_MAX + NODES_MAX / 4,
			NODES_MAX + NODES_MAX / 4 + 3);
	assert_int_equal(heavy, 2 * count / 4 * 3);
	assert_int_equal(light, 2 * count / 4);
	assert_int_equal(tally_of(&profile, native("heavy"))->charged[CHARGE_SELF].weight, heavy);
	assert_int_equal(tally_of(&profile, python("c", 0))->total, count);
	profile_free(&profile);
}

TEST(names_are_shortened)
{
	const struct {
		const struct frame *frame;
		const char *expected;
	} cases[] = {
		{ native("std::map<int, std::set<int>>::find<Key>"), "std::map<…>::find<…>" },
		{ native("<Shop as Drop>::drop"), "<Shop as Drop>::drop" },
		{ native("Box<fn() -> u8>::call"), "Box<…>::call" },
		{ native("Money::operator<"), "Money::operator<" },
		{ native("a::very::long::namespace::Class::méthode"),
		  "…ong::namespace::Class::méthode" },
		{ python("f.<locals>.g", 12), "f.<locals>.g app.py:12" },
		{ frame_get(&frames, FRAME_KERNEL, "schedule"), "schedule [kernel]" },
	};

	array_for_each(each, cases) {
		struct buf name = {};

		summary_put_name(&name, each->frame, 31);
		assert_buf(&name, each->expected);
	}
}

static int read_text(struct baseline *baseline, const char *text)
{
	FILE *file = fmemopen((void *)text, strlen(text), "r");
	int err = baseline_read(baseline, file, "old");

	fclose(file);
	return err;
}

TEST(a_baseline_is_read_however_its_lines_end)
{
	static const char *const texts[] = {
		"app;a:\\\\b /srv/app.py_[j] 7\napp 4\n",
		("\xef\xbb\xbf"
		 "app;a:\\\\b /srv/app.py_[j] 7\r\n\r\n \r\napp 4"),
		"app;a:\\\\b /srv/app.py_[j]\t3 \rapp;gone 0\rapp;a:\\\\b /srv/app.py_[j]   4\rapp 4\r",
	};

	array_for_each(text, texts) {
		struct baseline baseline = {};
		const struct node *app;

		assert_int_equal(read_text(&baseline, *text), 0);
		app = baseline_child(&baseline, &baseline.profile.root, native("app"));
		assert_int_equal(app->weight, 11);
		assert_int_equal(baseline_child(&baseline, app, python("a;\\b", 0))->self, 7);
		assert_null(baseline_child(&baseline, app, native("gone")));
		baseline_free(&baseline);
	}
}

TEST(a_bad_baseline_is_refused_by_line)
{
	static const char *const cases[][2] = {
		{ "a 1\r\n\r\na;b\r\n", "line 3 of old is not a stack" },
		{ "a 1.5", "line 1 of old is not a stack" },
		{ "a -1", "line 1 of old is not a stack" },
		{ "17", "line 1 of old is not a stack" },
		{ "a 1\nb 18446744073709551616", "line 2 of old has too large a number" },
		{ "\na 0\n", "old has no samples" },
	};

	array_for_each(each, cases) {
		struct baseline baseline = {};

		assert_int_equal(read_text(&baseline, (*each)[0]), -EINVAL);
		assert_true(starts_with(log_reason(), (*each)[1]));
		baseline_free(&baseline);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(only_a_script_has_its_file_in_its_name, free_frames),
		cmocka_unit_test_teardown(past_the_limit_on_lines_a_frame_keeps_its_function,
					  free_frames),
		cmocka_unit_test(lines_merge_unless_they_are_kept),
		cmocka_unit_test(tallies_count_recursion_once_and_find_the_hottest_line),
		cmocka_unit_test(own_time_stays_right_when_the_nodes_are_used_up),
		cmocka_unit_test(names_are_shortened),
		cmocka_unit_test(a_baseline_is_read_however_its_lines_end),
		cmocka_unit_test(a_bad_baseline_is_refused_by_line),
	};

	return cmocka_run_group_tests(tests, NULL, free_frames);
}
