// SPDX-License-Identifier: MIT
/* The ranking of causes, and the bounds of the history. */
#include "unit.h"

#include <stdio.h>

#include "cause/causes.h"
#include "cause/walk.h"
#include "util/clock.h"

static struct frames frames;

/* A library's function, called from @function at @line of the program. */
static const struct kept_stack *stack_in(const char *function, u32 line, const char *library)
{
	const struct frame *list[] = {
		frame_get_at(&frames, FRAME_PYTHON, library, "/venv/site-packages/lib.py", 1),
		frame_get_at(&frames, FRAME_PYTHON, function, "/srv/app.py", line),
	};

	return stack_keep(&(struct stack){ STACK_WHOLE, 2, 2, list });
}

/* Takes over the reference to @stack, which may be NULL. */
static void spend(struct explanation *explanation, struct reason reason, u64 ms,
		  const struct kept_stack *stack)
{
	u64 start = explanation->latency, ns = ms * NS_PER_MS;

	explanation_add_clue(
		explanation,
		explanation_add(explanation, reason, ATTRIBUTION_EXACT, start, start + ns),
		(struct clue){ stack, ns });
	intern_release(stack);
}

static void add_simple(struct causes *causes, enum part part, u64 ms,
		       const struct kept_stack *stack)
{
	struct explanation *explanation = explanation_new();

	spend(explanation, (struct reason){ .part = part }, ms, stack);
	causes_add(causes, explanation);
	explanation_release(explanation);
}

TEST(library_frames_do_not_split_a_cause_and_its_line_is_the_usual_one)
{
	struct causes causes = {};
	ranking_t ranking;

	add_simple(&causes, PART_LOCK, 10, stack_in("save", 9, "a"));
	add_simple(&causes, PART_LOCK, 30, stack_in("save", 7, "b"));
	add_simple(&causes, PART_LOCK, 20, stack_in("save", 7, "c"));
	add_simple(&causes, PART_LOCK, 40, stack_in("load", 3, "a"));
	ranking = causes_rank(&causes);
	assert_int_equal(ranking.len, 2);
	assert_string_equal(ranking.items[0].stack->own->function, "save");
	assert_int_equal(ranking.items[0].stack->own->line, 7);
	assert_int_equal(ranking.items[0].total_ns, 60 * NS_PER_MS);
	assert_float_equal(ranking.items[0].share, 0.6, 1e-6);
	assert_float_equal(ranking.items[1].share, 0.4, 1e-6);
	vec_free(&ranking);
	causes_free(&causes);
}

TEST(the_tail_is_the_slowest_tenth_also_after_a_merge)
{
	struct causes quick = {}, slow = {};
	ranking_t ranking;

	for (int i = 0; i < 95; i++)
		add_simple(&quick, PART_DISK, 10, NULL);
	for (int i = 0; i < 5; i++)
		add_simple(&slow, PART_GC, 90, NULL);
	causes_merge(&quick, &slow);
	ranking = causes_rank(&quick);
	assert_int_equal(ranking.len, 2);
	assert_int_equal(ranking.items[1].reason.part, PART_GC);
	assert_int_equal(ranking.items[1].operations, 5);
	assert_float_equal(ranking.items[1].share, 450.0 / 1400, 1e-6);
	assert_float_equal(ranking.items[1].tail_share, 450.0 / 500, 1e-6);
	assert_float_equal(ranking.items[0].tail_share, 50.0 / 500, 1e-6);
	vec_free(&ranking);
	causes_free(&quick);
}

TEST(no_time_is_lost_past_the_limits_on_calls_and_functions)
{
	const u32 count = 8 * REASONS_MAX;
	struct causes causes = {};
	ranking_t ranking;
	double shares = 0;

	for (u32 i = 0; i < count; i++) {
		struct explanation *explanation = explanation_new();
		char name[16];
		const struct label *label;

		snprintf(name, sizeof(name), "f%u", i);
		label = label_new((struct value[]){ value_named("protocol", value_text("redis")),
						    value_named("peer", value_text("peer")),
						    value_named("statement", value_text(name)) },
				  3);
		spend(explanation, (struct reason){ label, PART_CALL }, 1, NULL);
		spend(explanation, (struct reason){ .part = PART_LOCK }, 1, stack_in(name, 1, "a"));
		causes_add(&causes, explanation);
		explanation_release(explanation);
		intern_release(label);
	}
	ranking = causes_rank(&causes);
	assert_in_range(ranking.len, REASONS_MAX, REASONS_MAX + REASON_FUNCTIONS_MAX + 2);
	vec_for_each(cause, &ranking) {
		shares += cause->share;
		/* A named one has its own time, and none of that for which there was no room. */
		if (cause->stack)
			assert_int_equal(cause->total_ns, NS_PER_MS);
	}
	assert_float_equal(shares, 1, 1e-6);
	vec_free(&ranking);
	causes_free(&causes);
}

TEST(a_busy_thread_does_not_displace_the_history_of_a_quiet_one)
{
	const struct entry lock = { 10, 20, .absence = { 20 }, .part = PART_LOCK };
	struct history history = {};
	struct pauses pauses = {};
	struct worker *quiet = history_touch(&history, thread_id(1, 1));
	struct worker *busy = history_touch(&history, thread_id(1, 2));

	history_add(&history, quiet, TRACK_ABSENCES, lock);
	for (u64 time = 0; time < 10 * HISTORY_BYTES_MAX / sizeof(lock) * 100; time += 100) {
		history_add(&history, busy, TRACK_ABSENCES,
			    (struct entry){ time + 10, time + 20, .absence = { time + 20 },
					    .part = PART_LOCK });
		history_trim(&history);
		assert_true(history.bytes <= HISTORY_BYTES_MAX);
	}
	assert_int_equal(activity_at(&pauses, quiet, 15).part, PART_LOCK);
	assert_int_equal(activity_at(&pauses, busy, 15).part, PART_OTHER);
	assert_true(activity_at(&pauses, busy, 15).is_unknown);
	history_free(&history);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(library_frames_do_not_split_a_cause_and_its_line_is_the_usual_one),
		cmocka_unit_test(the_tail_is_the_slowest_tenth_also_after_a_merge),
		cmocka_unit_test(no_time_is_lost_past_the_limits_on_calls_and_functions),
		cmocka_unit_test(a_busy_thread_does_not_displace_the_history_of_a_quiet_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
