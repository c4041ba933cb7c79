// SPDX-License-Identifier: MIT
/*
 * The rule for trusting pairs after a late join, through each database's parser. In a script, "q"
 * is a query, "a" an answer, "u" one with more due on the socket, "," a short pause, "." a
 * long one, "x" the server's close, and "!" a gap in the answers. What is heard has "c" for a
 * complete query, "l" for a lost one, and "|" where the script has it.
 */
#include "proto/db/pairing.h"
#include "proto/mysql/mysql.h"
#include "proto/postgres/postgres.h"
#include "proto/redis/redis.h"
#include "unit.h"

#define BYTES(text)                    \
	{                              \
		text, sizeof(text) - 1 \
	}

static const struct database {
	const struct protocol *protocol;
	struct slice query, answer;
} databases[] = {
	{ &postgres_protocol, BYTES("Q\0\0\0\11DO 1\0"), BYTES("C\0\0\0\7DO\0Z\0\0\0\5I") },
	{ &mysql_protocol, BYTES("\5\0\0\0\3DO 1"), BYTES("\7\0\0\1\0\0\0\2\0\0\0") },
	{ &redis_protocol, BYTES("*1\r\n$4\r\nPING\r\n"), BYTES("+PONG\r\n") },
};

static struct held_queries held;
static struct buf heard;
static bool has_more_due;

static void on_opened(struct query_listener *listener __maybe_unused, void *owner __maybe_unused,
		      struct query *query)
{
	pairing_note_opened(query);
}

static void on_ended(struct query_listener *listener __maybe_unused, void *owner __maybe_unused,
		     const struct query *query)
{
	pairing_note_socket(query->pairing, has_more_due);
	held_queries_add(&held, query);
}

static void on_dropped(struct query_listener *listener __maybe_unused, void *owner __maybe_unused,
		       const struct query *query __maybe_unused)
{
}

static void take(void *context __maybe_unused, const struct operation *operation)
{
	const struct query *query = (const struct query *)operation;
	bool is_complete = operation->outcome == OUTCOME_COMPLETE;

	assert_string_equal(query->status, is_complete ? QUERY_OK : "");
	assert_int_equal(!operation->end, operation->outcome == OUTCOME_LOST);
	buf_putc(&heard, outcome_name(operation->outcome)[0]);
}

static void play(const struct database *database, enum join join, const char *script)
{
	struct query_listener listener = { on_opened, on_ended, on_dropped };
	const struct protocol *protocol = database->protocol;
	void *parser = protocol->open(&listener, NULL, join);

	held_queries_init(&held, (struct sink){ take });
	for (u64 time = NS_PER_SEC; *script; script++, time++) {
		struct slice bytes = *script == 'q' ? database->query : database->answer;

		has_more_due = *script == 'u';
		if (*script == '.')
			time += PAIRING_QUIET;
		else if (*script == ',')
			time += 100;
		else if (*script == '|')
			buf_putc(&heard, '|');
		else if (*script == 'x')
			protocol->end(parser, DIR_IN, true, time);
		else
			protocol->feed(parser, &(struct piece){ *script == 'q' ? DIR_OUT : DIR_IN,
								*script == '!' ? NULL : bytes.data,
								bytes.len, .origin.time = time });
		held_queries_tick(&held, time);
	}
	protocol->free(parser);
	assert_int_equal(held.count, 0);
}

static void check(enum join join, const char *script, const char *expected)
{
	array_for_each(database, databases) {
		play(database, join, script);
		assert_buf(&heard, expected);
	}
}

#define check_late(script, expected) check(JOIN_ANYWHERE, script, expected)

static void repeat(struct buf *buf, const char *text, int count)
{
	while (count--)
		buf_puts(buf, text);
}

TEST(nothing_is_held_on_a_connection_that_was_seen_from_its_start)
{
	check(JOIN_AT_START, "qqa|qa|a|", "c|c|c|");
}

TEST(a_pause_or_a_close_makes_the_pairing_sure)
{
	check_late("qa|.|qqa|qaa|", "|c|c|cc|");
	check_late("qqaqaa|.|", "|ccc|");
	check_late("qqaqaa|x|", "|ccc|");
	/* Not while a query waits. */
	check_late("qqaqa.|aa|", "|lll|");
}

TEST(a_stray_answer_shows_that_those_before_it_were_paired_wrongly)
{
	check_late("qaqaa|.qa.|", "ll|c|");
	check_late("qqaaa|.qa.|", "ll|c|");
}

TEST(rounds_make_it_sure_unless_the_client_overlaps_them)
{
	struct buf script = {}, expected = {};

	repeat(&script, "qa", PAIRING_ROUNDS - 1);
	buf_puts(&script, "|qa|");
	buf_putc(&expected, '|');
	repeat(&expected, "c", PAIRING_ROUNDS);
	buf_putc(&expected, '|');
	check_late(buf_str(&script), buf_str(&expected));

	script.len = expected.len = 0;
	buf_puts(&script, "qqaqaa");
	repeat(&script, "q,a", 100);
	repeat(&expected, "l", 103);
	check_late(buf_str(&script), buf_str(&expected));
	buf_free(&script);
	buf_free(&expected);
}

/* Plays @round, of @queries, that many times and then begins another. All have one @outcome. */
static void check_rounds(const char *round, int count, int queries, const char *outcome)
{
	struct buf script = {}, expected = {};

	repeat(&script, round, count);
	buf_putc(&script, 'q');
	repeat(&expected, outcome, count * queries);
	check_late(buf_str(&script), buf_str(&expected));
	buf_free(&script);
	buf_free(&expected);
}

TEST(rests_make_it_sure_even_then)
{
	check_rounds("qqaqaa,", PAIRING_RESTS - 1, 3, "l");
	check_rounds("qqaqaa,", PAIRING_RESTS, 3, "c");
	check_rounds("qquqaa,", PAIRING_RESTS, 3, "c");
}

TEST(a_round_does_not_count_if_the_socket_has_more_due)
{
	check_rounds("qu,", 100, 1, "l");
	check_late("qux", "l");
	check_late("qu.|qa.|", "|cc|");
}

TEST(a_gap_makes_it_unsure_again)
{
	check(JOIN_AT_START, "qa|q!.qa|a|", "c||l|");
	check(JOIN_AT_START, "qa|q!.qa|.|", "c||c|");
}

TEST(queries_are_held_for_a_limited_time)
{
	check_late("qaq....|..|", "|c|");
	check_late("qqaq....|..|", "|l|");
}

TEST(a_limited_number_are_held)
{
	struct buf script = {}, expected = {};

	buf_puts(&script, "qq");
	repeat(&script, "aq", PAIRING_HELD_MAX);
	buf_puts(&script, "|a|a.");
	buf_putc(&expected, '|');
	repeat(&expected, "l", PAIRING_HELD_MAX);
	buf_puts(&expected, "|cc");
	check_late(buf_str(&script), buf_str(&expected));
	buf_free(&script);
	buf_free(&expected);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_is_held_on_a_connection_that_was_seen_from_its_start),
		cmocka_unit_test(a_pause_or_a_close_makes_the_pairing_sure),
		cmocka_unit_test(a_stray_answer_shows_that_those_before_it_were_paired_wrongly),
		cmocka_unit_test(rounds_make_it_sure_unless_the_client_overlaps_them),
		cmocka_unit_test(rests_make_it_sure_even_then),
		cmocka_unit_test(a_round_does_not_count_if_the_socket_has_more_due),
		cmocka_unit_test(a_gap_makes_it_unsure_again),
		cmocka_unit_test(queries_are_held_for_a_limited_time),
		cmocka_unit_test(a_limited_number_are_held),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
