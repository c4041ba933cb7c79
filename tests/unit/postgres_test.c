// SPDX-License-Identifier: MIT
/*
 * PostgreSQL conversations, written as scripts. Each line is one piece: ">" from the client or "<"
 * from the server, then messages with "|" between them. A message is its type and its body, in
 * which "~" stands for a NUL. A piece's time is the number of its line, and "." is a long pause.
 */
#include "proto/db/query.h"
#include "proto/postgres/postgres.h"
#include "unit.h"
#include "util/clock.h"

#define STARTUP ">^~\3~~user~a~~\n"
#define GREETING(setting) "<R~~~~|Sstandard_conforming_strings~" setting "~|K12345678|ZI\n"
#define PARSE(name, text) "P" name "~" text "~~~|"
#define BIND(portal, name) "B" portal "~" name "~~~~\1~~~\6secret~~|"
#define EXECUTE(portal) "E" portal "~~~~~|"
#define RUN(text) PARSE("", text) BIND("", "") "DP~|" EXECUTE("")
#define ERROR(code) "ESERROR~C" code "~Msecret~~|"
#define ROW "D~\1~~~\6secret|"
#define SELECTED(count) "CSELECT " #count "~|"

static struct {
	struct query_listener listener;
	struct buf log;
	void *parser;
	enum direction requests;
	size_t step; /* the most bytes in a piece after the first, or 0 */
	bool skips;  /* whatever is skippable becomes a gap */
	bool has_begun;
	u64 skipped;
	int open;
} talk;

static void on_opened(struct query_listener *listener __maybe_unused, void *owner __maybe_unused,
		      struct query *query)
{
	assert_null(query->note);
	assert_int_equal(query->role, talk.requests == DIR_IN ? ROLE_SERVER : ROLE_CLIENT);
	query->note = &talk;
	talk.open++;
}

static void on_dropped(struct query_listener *listener __maybe_unused, void *owner __maybe_unused,
		       const struct query *query)
{
	assert_non_null(query->note);
	talk.open--;
}

static void on_ended(struct query_listener *listener, void *owner, const struct query *query)
{
	const struct operation *operation = &query->operation;

	on_dropped(listener, owner, query);
	buf_printf(&talk.log, "%llu-%llu %s ", operation->start % NS_PER_SEC,
		   operation->end % NS_PER_SEC,
		   operation->outcome == OUTCOME_COMPLETE ? query->status :
							    outcome_name(operation->outcome));
	if (query->has_rows)
		buf_printf(&talk.log, "%llu ", query->rows);
	buf_add(&talk.log, query->statement.data, query->statement.len);
	buf_puts(&talk.log, query->statement_cut ? "...\n" : "\n");
}

static void begin(enum direction requests, size_t step, bool skips)
{
	talk = (typeof(talk)){ { on_opened, on_ended, on_dropped },
			       .requests = requests,
			       .step = step,
			       .skips = skips };
	talk.parser = postgres_protocol.open(&talk.listener, NULL, JOIN_ANYWHERE);
}

static void finish(const char *expected, u64 breaks)
{
	postgres_protocol.end(talk.parser, !talk.requests, true, 99);
	postgres_protocol.free(talk.parser);
	assert_buf(&talk.log, expected);
	assert_int_equal(talk.open, 0);
	assert_int_equal(talk.listener.breaks, breaks);
}

/* The type "^" makes a message without a type, and "=" makes bare bytes. */
static struct buf encode(const char *text)
{
	struct buf bytes = {};

	while (*text && *text != '\n') {
		size_t len = strcspn(text, "|\n");

		if (*text != '^' && *text != '=')
			buf_putc(&bytes, *text);
		for (int shift = 24; *text != '=' && shift >= 0; shift -= 8)
			buf_putc(&bytes, (char)((len + 3) >> shift));
		for (size_t i = 1; i < len; i++)
			buf_add(&bytes, text[i] == '~' ? "" : &text[i], 1);
		text += len + (text[len] == '|');
	}
	return bytes;
}

static void feed(bool from_client, const char *data, u64 len, u64 time)
{
	struct piece rest = { from_client ? talk.requests : !talk.requests, data, len,
			      .origin.time = time };

	while (rest.len) {
		u64 skippable = postgres_protocol.skippable(talk.parser, rest.direction);
		struct piece piece = rest;

		if (talk.skips && skippable) {
			piece.data = NULL;
			piece.len = min(piece.len, skippable);
			talk.skipped += piece.len;
		} else if (talk.step && talk.has_begun) {
			piece.len = min(piece.len, (u64)talk.step);
		}
		talk.has_begun = true;
		postgres_protocol.feed(talk.parser, &piece);
		piece_advance(&rest, piece.len);
	}
}

/* A line with "!" after its direction is a gap. */
static void play(const char *script)
{
	for (u64 time = 1; *script; script = strchr(script, '\n') + 1, time++) {
		bool is_gap = script[1] == '!';
		struct buf bytes = encode(script + 1 + is_gap);

		time += *script == '.' ? NS_PER_SEC : 0;
		feed(*script == '>', is_gap ? NULL : bytes.data, bytes.len, time);
		buf_free(&bytes);
	}
}

/* In both roles, in pieces of every size, and with and without what is skippable. */
static void check(const char *script, const char *expected)
{
	for (size_t round = 0; round < 4 * 80UL; round++) {
		begin(round & 1, round / 4, round & 2);
		play(script);
		finish(expected, 0);
		assert_int_equal(talk.listener.unpaired, 0);
	}
}

static void check_whole(const char *script, const char *expected, u64 breaks)
{
	for (int requests = DIR_IN; requests <= DIR_OUT; requests++) {
		begin(requests, 0, false);
		play(script);
		finish(expected, breaks);
	}
}

/* clang-format off */
TEST(simple_queries)
{
	check(">^\4\xd2\x16/\n<=N\n" STARTUP "<R~~~\3\n>psecret~\n" GREETING("on")
	      ">QSELECT 'a\\', 2;~\n<Tx|" ROW "\n<NSNOTICE~C00000~~|" ROW SELECTED(2) "ZI\n"
	      ">QBEGIN; INSERT a; UPDATE b~\n<CBEGIN~|CINSERT 0 3~|CUPDATE 4~|ZT\n"
	      ">QSHOW c~\n<Tx|" ROW "CSHOW~|ZT\n"
	      "<A1234channel~secret~\n"
	      ">QCOMMIT~\n<CCOMMIT~|ZI\n"
	      ">Q~\n<I|ZI\n"
	      ">QSELECT 1; SELECT 1/0~\n<" SELECTED(1) ERROR("22012") "\n<ZI\n"
	      ">F1234secret\n<Vsecret|ZI\n>X\n",
	      "7-9 ok 2 SELECT ?, ?\n"
	      "10-11 ok 7 BEGIN; INSERT a; UPDATE b\n"
	      "12-13 ok 1 SHOW c\n"
	      "15-16 ok COMMIT\n"
	      "17-18 ok \n"
	      "19-21 22012 SELECT ?; SELECT ?/?\n"
	      "22-23 ok (function call)\n");
}

TEST(backslashes_follow_the_servers_setting)
{
	check(STARTUP GREETING("off") ">Qa 'b\\'c' d~\n<I|ZI\n", "3-4 ok a ? d\n");
	check(">Qa 'b\\'c' d~\n<I|ZI\n", "1-2 ok a ?...\n");
	check(STARTUP GREETING("on") ">QSET a~|Qa 'b\\' c' d~\n<CSET~|ZI|I|ZI\n",
	      "3-4 ok SET a\n3-4 ok a ?...\n");
}

TEST(prepared_statements)
{
	check(">" PARSE("a", "SELECT $1") "DSa~|" PARSE("b", "DELETE") "S\n<1|t~~|Tx|1|ZI\n"
	      ">" BIND("", "a") "\n>" EXECUTE("") "S\n<2|" ROW SELECTED(1) "\n<ZI\n"
	      ">" BIND("p", "a") BIND("q", "b") EXECUTE("q") EXECUTE("p") "H\n"
	      "<2|2|CDELETE 0~|" ROW ROW "s\n"
	      ">" EXECUTE("p") "S\n<" ROW SELECTED(1) "ZI\n"
	      ">CSa~|" BIND("", "a") EXECUTE("") "S\n<3|" ERROR("26000") "ZI\n",
	      "3-6 ok 1 SELECT ?\n"
	      "7-8 ok 0 DELETE\n"
	      "7-8 ok 2 SELECT ?\n"
	      "9-10 ok 1 SELECT ?\n"
	      "11-12 26000 (prepared statement a)\n");
}

TEST(a_name_never_shows_the_wrong_text)
{
	check(">" PARSE("a", "ONE") "S\n<1|ZI\n>" PARSE("a", "TWO") "S\n<" ERROR("42P05") "ZI\n"
	      ">" BIND("", "a") EXECUTE("") "S\n<2|I|ZI\n",
	      "3-4 42P05 TWO\n5-6 ok (prepared statement a)\n");
	check(">" PARSE("a", "ONE") "S\n<1|ZI\n>Qb~\n<CDEALLOCATE~|CPREPARE~|ZI\n"
	      ">" BIND("", "a") EXECUTE("") "S\n<2|I|ZI\n",
	      "3-4 ok b\n5-6 ok (prepared statement a)\n");
	check_whole(">" PARSE("a", "ONE") "S\n<1|ZI\n>!CSa~|" PARSE("a", "TWO") "S\n<3|1|ZI\n"
		    ">" BIND("", "a") EXECUTE("") "S\n<2|I|ZI\n",
		    "5-6 ok (prepared statement a)\n", 1);
}

TEST(an_error_aborts_a_pipeline_up_to_its_sync)
{
	check(">" RUN("a") RUN("b") RUN("c") "\n<1|2|n|CINSERT 0 1~|1|" ERROR("22P02") "\n"
	      ">" RUN("d") "S|" RUN("e") "S\n<ZI\n<1|2|n|CUPDATE 2~|ZI\n",
	      "1-2 ok 1 a\n1-2 22P02 b\n1-4 aborted c\n3-4 aborted d\n3-5 ok 2 e\n");
}

TEST(a_failed_commit_fails_the_statement_before_it)
{
	check(">" RUN("a") "S\n<1|2|n|CINSERT 0 1~|" ERROR("23503") "\n<ZI\n", "1-3 23503 a\n");
}

TEST(a_parse_that_fails_before_its_execute_is_read_is_one_query)
{
	check(">" PARSE("", "a") "\n<" ERROR("42601") "\n>" BIND("", "") EXECUTE("") "S\n<ZI\n",
	      "1-2 42601 a\n");
}

TEST(copy)
{
	check(">QCOPY a~\n<G~~~\n>dsecret|dsecret|c\n<CCOPY 2~|ZI\n"
	      ">QCOPY b~\n<H~~~|dsecret|c|CCOPY 1~|ZI\n"
	      ">" RUN("COPY c") "S\n<1|2|n|G~~~\n>S|dsecret|c|S\n<CCOPY 1~|ZI\n"
	      ">" RUN("COPY d") "S|dsecret|c|S\n<1|2|n|G~~~|CCOPY 1~|ZI\n"
	      ">" RUN("COPY e") "S\n<1|2|n|G~~~\n>dsecret\n<" ERROR("22P04") "\n>c|S\n<ZI\n"
	      ">Qf~\n<I|ZI\n",
	      "1-4 ok 2 COPY a\n5-6 ok 1 COPY b\n7-10 ok 1 COPY c\n11-12 ok 1 COPY d\n"
	      "13-16 22P04 COPY e\n19-20 ok f\n");
}

TEST(connections_that_end)
{
	check(">Qa~\n<" ROW "\n", "1-99 aborted a\n");
	check(">Qa~\n<" ERROR("57P01") "\n", "1-2 57P01 a\n");
	check(STARTUP "<" ERROR("28P01") "\n", "");
	check(">^\4\xd2\x16/\n<=S\n>Qa~\n<I|ZI\n", "");
	check(">^\4\xd2\x16.12345678\n>Qa~\n<I|ZI\n", "");
}

TEST(gssapi_encryption_is_counted)
{
	check_whole(">^\4\xd2\x16\x30\n<=G\n>Qa~\n<I|ZI\n", "", 0);
	assert_int_equal(talk.listener.gss_encrypted, 1);
	check_whole(">^\4\xd2\x16\x30\n<=N\n>Qa~\n<I|ZI\n", "3-4 ok a\n", 0);
	assert_int_equal(talk.listener.gss_encrypted, 0);
}

TEST(joining_late)
{
	check_whole("<=ret|" SELECTED(1) "ZI\n>=the end of a value|" EXECUTE("") "S\n<2|I|ZI\n"
		    ">" BIND("", "S_1") EXECUTE("") "S\n<2|" ROW SELECTED(1) "ZI\n"
		    ">" BIND("", "") EXECUTE("") EXECUTE("C_2") "S\n<2|I|I|ZI\n",
		    "4-5 ok 1 (prepared statement S_1)\n"
		    "6-7 ok (unnamed prepared statement)\n6-7 ok (portal C_2)\n", 0);
	/* The answer is to an earlier request, as its missing ParseComplete shows. */
	check_whole(">" RUN("a") "S\n<" SELECTED(1) "ZI\n<1|2|I|ZI\n>Qb~\n<I|ZI\n", "4-5 ok b\n", 1);
}

TEST(gaps_and_nonsense)
{
	check_whole(">Qa~\n<I|ZI\n>=Q~~~\x14" "b 'sec\n>!=ret' \n>=c, d~\n<I|ZI\n",
		    "1-2 ok a\n3-6 ok b ?...\n", 0);
	check_whole(">" PARSE("a", "ONE") "S\n<1|ZI\n>Qb~\n<!" ROW ROW "\n<" SELECTED(2) "ZI\n"
		    ">" BIND("", "a") EXECUTE("") "S\n<2|I|ZI\n", "6-7 ok ONE\n", 1);
	check_whole(">Qa~\n<=HTTP/1.1 200 OK\n>Qb~\n<I|ZI\n>Qc\n<I|ZI\n", "3-4 ok b\n", 2);
}

TEST(after_a_gap_a_pipeline_is_resumed_only_once_it_has_drained)
{
	check_whole(">Qa~|Qb~|Qc~\n<I|ZI\n<!I|ZI\n>Qd~\n<I|ZI\n<I|ZI\n.\n>Qe~\n<I|ZI\n",
		    "1-2 ok a\n8-9 ok e\n", 1);
}
/* clang-format on */

TEST(rows_values_and_the_rest_of_a_cut_statement_are_skippable)
{
	struct buf script = {};

	buf_printf(&script, STARTUP ">Q\1%0*d~\n<ZI|D%0*d|ZI\n>d%0*d\n", 9000, 0, 20000, 0, 30000,
		   0);
	begin(DIR_OUT, 5, true);
	play(buf_str(&script));
	assert_in_range(talk.skipped, 58990, 59010);
	finish("2-3 ok ...\n", 0);
	buf_free(&script);
}

TEST(a_pipeline_has_a_limit)
{
	begin(DIR_OUT, 0, false);
	while (!talk.listener.breaks && talk.open < 100000)
		play(">Qa~|Qb~\n");
	assert_int_equal(talk.open, 0);
	finish("", 1);
}

static bool claims(const char *text)
{
	struct buf bytes = encode(text);
	bool is_claimed =
		postgres_protocol.claims(&(struct piece){ DIR_IN, bytes.data, bytes.len });

	buf_free(&bytes);
	return is_claimed;
}

TEST(only_a_clients_messages_are_claimed)
{
	struct buf text = {};

	assert_true(claims(&STARTUP[1]));
	assert_true(claims("CSa~|" RUN("a") "S"));
	assert_false(claims("CSELECT 1~|ZI"));
	assert_false(claims("Qa~|ZI"));
	assert_false(claims("=POST / HTTP/1.1\r"));
	assert_false(claims("=PING\r"));
	assert_false(claims("=\x16\3\1~\5\1~~\1\3"));
	assert_false(claims("=~~\x08\6~~~~~12345678"));

	/* MySQL's queries of 81 and of 65,617 bytes, and then the start of a long one of ours. */
	assert_false(claims("=Q~~~\3SELECT 1"));
	buf_printf(&text, "=Q~\1~\3SELECT %0600d", 1);
	assert_false(claims(buf_str(&text)));
	text.data[4] = 1;
	assert_true(claims(buf_str(&text)));
	buf_free(&text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(simple_queries),
		cmocka_unit_test(backslashes_follow_the_servers_setting),
		cmocka_unit_test(prepared_statements),
		cmocka_unit_test(a_name_never_shows_the_wrong_text),
		cmocka_unit_test(an_error_aborts_a_pipeline_up_to_its_sync),
		cmocka_unit_test(a_failed_commit_fails_the_statement_before_it),
		cmocka_unit_test(a_parse_that_fails_before_its_execute_is_read_is_one_query),
		cmocka_unit_test(copy),
		cmocka_unit_test(connections_that_end),
		cmocka_unit_test(gssapi_encryption_is_counted),
		cmocka_unit_test(joining_late),
		cmocka_unit_test(gaps_and_nonsense),
		cmocka_unit_test(after_a_gap_a_pipeline_is_resumed_only_once_it_has_drained),
		cmocka_unit_test(rows_values_and_the_rest_of_a_cut_statement_are_skippable),
		cmocka_unit_test(a_pipeline_has_a_limit),
		cmocka_unit_test(only_a_clients_messages_are_claimed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
