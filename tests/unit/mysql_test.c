// SPDX-License-Identifier: MIT
/*
 * Each test writes a conversation, which expect() plays in both roles: whole, split at every point,
 * and byte by byte. It also plays it with a gap at every point, where no secret may show.
 */
#include <stdlib.h>

#include "proto/mysql/mysql.h"
#include "proto/mysql/packet.h"
#include "unit.h"
#include "util/vec.h"

#define OK(rows, flags) "\0" rows "\0" flags "\0\0"
#define EOF_(flags) "\xfe\0\0" flags
#define OK_AS_EOF(flags) "\xfe\0\0" flags "\0\0"
#define ERROR_1146 "\xff\x7a\x04#42S02secret"
#define COLUMN "\3def\0\0\0\1a\0\x0c\x21\0\1\0\0\0\3\0\0\0\0\0"
#define ROW "\6secret"
#define PREPARED(id, columns, parameters) "\0" id "\0\0\0" columns "\0" parameters "\0\0\0\0"
#define EXECUTE(id, flags) "\x17" id flags "\1\0\0\0\0\1\xfd\0\6secret"
#define ID(low) low "\0\0\0"
#define LAST_ID "\xff\xff\xff\xff"
#define ZEROES_23 "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
#define LOGIN_START(capabilities) capabilities "\0\0\0\1\x21" ZEROES_23
#define GREETING "\n8.4.0\0\1\0\0\0saltsalt\0\xff\xff\x21\2\0\xff\xff\x15" ZEROES_23

/* Status flags. */
#define DONE "\2\0"
#define MORE "\x0a\0"
#define CURSOR "\x42\0"
#define NO_ESCAPES "\2\2"

#define NOWHERE (~0UL)
#define SMALL_CONVERSATION 2000

/* The bytes that one side sends before the other speaks. */
struct turn {
	bool is_client;
	bool is_gap;
	struct buf bytes;
};

struct hearer {
	struct query_listener listener;
	struct buf heard;
	int open;
	u64 start, end; /* of the latest query */
};

static VEC(struct turn) turns;
static u8 sequence;
static bool reveals;

static struct buf *turn_of(bool is_client, bool is_gap)
{
	struct turn *last = turns.len ? &turns.items[turns.len - 1] : NULL;

	if (!last || last->is_client != is_client || last->is_gap != is_gap)
		assert_int_equal(vec_push(&turns, (struct turn){ is_client, is_gap }), 0);
	return &turns.items[turns.len - 1].bytes;
}

static void put_packet(bool is_client, const char *payload, size_t len)
{
	struct buf *bytes = turn_of(is_client, false);

	for (size_t part = PACKET_PART_MAX; part == PACKET_PART_MAX; payload += part, len -= part) {
		part = min(len, part);
		buf_add(bytes, (u8[]){ part, part >> 8, part >> 16, sequence++ }, 4);
		buf_add(bytes, payload, part);
	}
}

#define client(text) put_packet(true, text, sizeof(text) - 1)
#define server(text) put_packet(false, text, sizeof(text) - 1)
#define command(text) (sequence = 0, client(text))
#define answer(text) (sequence = 1, server(text))
#define raw(is_client, text) buf_add(turn_of(is_client, false), text, sizeof(text) - 1)
#define gap(is_client, len) buf_fill(turn_of(is_client, true), 0, 0, len)

static void ping(void)
{
	command("\x0e");
	answer(OK("\0", DONE));
}

static void on_opened(struct query_listener *listener, void *owner __maybe_unused,
		      struct query *query __maybe_unused)
{
	((struct hearer *)listener)->open++;
}

static void on_ended(struct query_listener *listener, void *role, const struct query *query)
{
	struct hearer *hearer = (struct hearer *)listener;

	assert_int_equal(query->role, *(enum role *)role);
	hearer->open--;
	hearer->start = query->operation.start;
	hearer->end = query->operation.end;
	buf_add(&hearer->heard, query->statement.data, query->statement.len);
	buf_printf(&hearer->heard, "%s: %s", query->statement_cut ? "..." : "",
		   *query->status ? query->status : outcome_name(query->operation.outcome));
	if (query->has_rows)
		buf_printf(&hearer->heard, " %llu", query->rows);
	buf_putc(&hearer->heard, '\n');
}

static void on_dropped(struct query_listener *listener, void *owner __maybe_unused,
		       const struct query *query __maybe_unused)
{
	((struct hearer *)listener)->open--;
	buf_puts(&((struct hearer *)listener)->heard, "dropped\n");
}

/* How to cut a conversation into pieces. The offsets count the bytes of both sides. */
struct cutting {
	size_t piece_max;
	size_t split_at;
	size_t gap_at; /* of one byte */
	bool skips;    /* whatever is skippable becomes a gap */
};

static size_t until(size_t len, size_t at, size_t boundary)
{
	return boundary > at ? min(len, boundary - at) : len;
}

/* Each piece has the number of its turn as its time. */
static struct hearer play(enum role role, struct cutting cutting)
{
	struct hearer hearer = { { on_opened, on_ended, on_dropped, reveals } };
	void *parser = mysql_protocol.open(&hearer.listener, &role, JOIN_ANYWHERE);
	size_t at = 0;

	vec_for_each(turn, &turns) {
		struct piece piece = { turn->is_client == (role == ROLE_CLIENT) ? DIR_OUT : DIR_IN,
				       .origin.time = turn - turns.items + 1 };

		for (size_t done = 0; done < turn->bytes.len; done += piece.len, at += piece.len) {
			u64 skip = cutting.skips ?
					   mysql_protocol.skippable(parser, piece.direction) :
					   0;
			size_t len = min(turn->bytes.len - done, skip ?: cutting.piece_max);
			bool is_gap = turn->is_gap || skip || at == cutting.gap_at;
			char *copy;

			len = until(until(len, at, cutting.split_at), at, cutting.gap_at);
			piece.len = at == cutting.gap_at ? 1 : len;
			/* A copy, so that a sanitizer sees any use of it after the call. */
			copy = is_gap ? NULL : malloc(len);
			piece.data = copy ? memcpy(copy, turn->bytes.data + done, len) : NULL;
			mysql_protocol.feed(parser, &piece);
			free(copy);
		}
	}
	mysql_protocol.end(parser, DIR_IN, true, 99);
	mysql_protocol.end(parser, DIR_OUT, true, 99);
	mysql_protocol.free(parser);
	assert_int_equal(hearer.open, 0);
	buf_printf(&hearer.heard, "%llu breaks, %llu unpaired, %llu compressed",
		   hearer.listener.breaks, hearer.listener.unpaired, hearer.listener.compressed);
	return hearer;
}

#define CLEAN "0 breaks, 0 unpaired, 0 compressed"

static void check(struct cutting cutting, const char *expected)
{
	for (enum role role = ROLE_SERVER; role <= ROLE_CLIENT; role++) {
		struct hearer hearer = play(role, cutting);

		assert_buf(&hearer.heard, expected);
	}
}

static size_t conversation_size(void)
{
	size_t size = 0;

	vec_for_each(turn, &turns)
		size += turn->bytes.len;
	return size;
}

static void forget(void)
{
	vec_for_each(turn, &turns)
		buf_free(&turn->bytes);
	vec_free(&turns);
	sequence = 0;
	reveals = false;
}

static void expect(const char *expected)
{
	size_t size = conversation_size();

	check((struct cutting){ NOWHERE, NOWHERE, NOWHERE }, expected);
	check((struct cutting){ 999, NOWHERE, NOWHERE, true }, expected);
	if (size < SMALL_CONVERSATION)
		check((struct cutting){ 1, NOWHERE, NOWHERE, true }, expected);
	for (size_t at = 0; size < SMALL_CONVERSATION && at < size; at++) {
		struct hearer hearer = play(ROLE_CLIENT, (struct cutting){ NOWHERE, NOWHERE, at });

		assert_true(reveals || !strstr(buf_str(&hearer.heard), "secret"));
		buf_free(&hearer.heard);
		check((struct cutting){ NOWHERE, at, NOWHERE }, expected);
	}
	forget();
}

TEST(a_connection_from_its_greeting)
{
	server(GREETING);
	client(LOGIN_START("\x85\xa6\x0f\0") "root\0\6secret");
	server("\xfesha256\0salt");
	client("\3secret, which begins as a query does");
	server("\1\3");
	server(OK("\0", DONE));
	command("\3UPDATE t SET a = 'it\\'s secret'");
	answer(OK("\xfc\1\1", DONE));
	command("\3SELECT * FROM nothing");
	answer(ERROR_1146);
	command("\1");
	expect("UPDATE t SET a = ?: ok 257\nSELECT * FROM nothing: 1146\n" CLEAN);
}

TEST(tls_begins_after_the_greeting)
{
	server(GREETING);
	client(LOGIN_START("\xa5\xae\x0f\0"));
	raw(true, "\x16\3\1\0\5hello");
	expect(CLEAN);

	sequence = 2;
	client(LOGIN_START("\x85\xae\x0f\0") "root\0\6secret");
	server(OK("\0", DONE));
	ping();
	expect("COM_PING: ok\n" CLEAN);
}

TEST(rows_end_with_or_without_deprecate_eof)
{
	for (int rows = 0; rows < 2; rows++) {
		command("\3SELECT a FROM old");
		answer("\1"), server(COLUMN), server(EOF_(DONE));
		if (rows)
			server(ROW), server("\0"), server("\xfb");
		server(EOF_(DONE));
		command("\3SELECT a FROM new");
		answer("\1"), server(COLUMN);
		if (rows)
			server(ROW), server("\0"), server("\xfb");
		server(OK_AS_EOF(DONE));
		expect(rows ? "SELECT a FROM old: ok 3\nSELECT a FROM new: ok 3\n" CLEAN :
			      "SELECT a FROM old: ok 0\nSELECT a FROM new: ok 0\n" CLEAN);
	}
}

TEST(several_results_are_one_query)
{
	command("\3CALL p()");
	answer("\1"), server(COLUMN), server(EOF_(MORE)), server(ROW), server(EOF_(MORE));
	server(OK("\5", MORE));
	server("\xff\xff\xff\1\1\2\0\0\0\4copy"); /* progress */
	/* The cursor's flag means nothing here. */
	server("\1"), server(COLUMN), server(EOF_(CURSOR)), server(ROW), server(EOF_(MORE));
	server(OK("\0", DONE));
	command("\3SELECT f(a) FROM t");
	answer("\1"), server(COLUMN), server(ROW), server(ERROR_1146);
	expect("CALL p(): ok 7\nSELECT f(a) FROM t: 1146\n" CLEAN);
}

TEST(a_query_lasts_from_its_first_piece_to_its_last)
{
	struct hearer hearer;

	command("\3LOAD DATA LOCAL INFILE 'secret' INTO TABLE t");
	answer("\xfbsecret");
	for (int i = 0; i < 260; i++) /* the number wraps to 0 */
		client("\3DO");
	client("");
	server(OK("\7", DONE));
	hearer = play(ROLE_CLIENT, (struct cutting){ 1, NOWHERE, NOWHERE });
	assert_int_equal(hearer.start, 1);
	assert_int_equal(hearer.end, 4);
	buf_free(&hearer.heard);
	expect("LOAD DATA LOCAL INFILE ? INTO TABLE t: ok 7\n" CLEAN);
}

TEST(prepared_statements_are_shown_by_their_text)
{
	command("\x16SELECT a FROM t WHERE b = ? AND c = 'secret'");
	answer(PREPARED("\1", "\1", "\1"));
	server(COLUMN), server(EOF_(DONE)), server(COLUMN), server(EOF_(DONE));
	command("\x16INSERT INTO t VALUES (?)");
	answer(PREPARED("\2", "\0", "\1")), server(COLUMN);
	command("\x16SELECT * FROM nothing");
	answer(ERROR_1146);
	command("\x18" ID("\1") "\0\0secret");
	command(EXECUTE(ID("\1"), "\0"));
	/* The client has the columns in its cache. */
	answer("\1\0"), server(EOF_(DONE)), server("\0\0" ROW), server(EOF_(DONE));
	command("\xfa" ID("\2") "\x80\0\xfd\0\0\6secret\0\6secret");
	answer(OK("\2", DONE));
	command("\x19" ID("\2"));
	command(EXECUTE(ID("\2"), "\0"));
	answer(ERROR_1146);
	command("\x1f");
	answer(OK("\0", DONE));
	command(EXECUTE(ID("\1"), "\0"));
	answer(ERROR_1146);
	expect("SELECT * FROM nothing: 1146\nSELECT a FROM t WHERE b = ? AND c = ?: ok 1\n"
	       "INSERT INTO t VALUES (?): ok 2\n(prepared statement 2): 1146\n"
	       "COM_RESET_CONNECTION: ok\n(prepared statement 1): 1146\n" CLEAN);
}

TEST(direct_execution_is_pipelined)
{
	command("\x16SELECT a FROM t WHERE b = ?");
	command(EXECUTE(LAST_ID, "\0"));
	command("\x16UPDATE t SET a = ?");
	command(EXECUTE(LAST_ID, "\0"));
	answer(PREPARED("\1", "\0", "\1")), server(COLUMN), server(EOF_(DONE));
	answer("\1\1"), server(COLUMN), server(EOF_(DONE)), server(EOF_(DONE));
	answer(PREPARED("\2", "\0", "\1") "\0"); /* MySQL's optional metadata */
	answer(OK("\3", DONE));
	expect("SELECT a FROM t WHERE b = ?: ok 0\nUPDATE t SET a = ?: ok 3\n" CLEAN);
}

TEST(a_cursor_is_opened_and_then_fetched)
{
	command(EXECUTE(ID("\7"), "\1"));
	answer("\1"), server(COLUMN), server(EOF_(CURSOR));
	command("\x1c" ID("\7") ID("\2"));
	answer("\0\0" ROW), server("\0\0" ROW), server(EOF_(CURSOR));
	command(EXECUTE(ID("\x08"), "\1"));
	answer("\1"), server(COLUMN), server(OK_AS_EOF(CURSOR));
	command("\x1c" ID("\x08") ID("\2"));
	answer(OK_AS_EOF("\x82\0"));
	expect("(prepared statement 7): ok\n(fetch) (prepared statement 7): ok 2\n"
	       "(prepared statement 8): ok\n(fetch) (prepared statement 8): ok 0\n" CLEAN);
}

TEST(query_attributes_are_left_out)
{
	reveals = true;
	command("\3\0\1DO 1");
	answer(OK("\0", DONE));
	/* A string, a null and a LONGLONG. */
	command("\3\3\1\2\1\xfe\0\1k\xfe\0\1n\x08\x80\1i\6secret12345678DO 2");
	answer(OK("\0", DONE));
	command("\3\1\1\0\1\xfe\0\1k\x7fsecret, and the length is wrong");
	answer(ERROR_1146);
	expect("DO 1: ok 0\nDO 2: ok 0\n...: 1146\n" CLEAN);

	command("\3\1\1\0\1\xfe\0\1k\x0esecret, secretDO 2");
	answer(OK("\0", DONE));
	expect("DO ?: ok 0\n" CLEAN);
}

TEST(other_commands_are_shown_by_name)
{
	reveals = true;
	ping();
	command("\x11root\0\6secret");
	answer("\xfesha256\0salt"), client("secret"), server(OK("\0", DONE));
	command("\2shop");
	answer(OK("\0", DONE));
	command("\4t\0");
	answer(COLUMN), server(COLUMN), server(EOF_(DONE));
	command("\x09");
	answer("Uptime: 1");
	command("\x1b\1\0");
	answer(EOF_(DONE));
	command("\x12" ID("\4") "\0\0" ID("\1"));
	answer("\0events of replication");
	expect("COM_PING: ok\nCOM_CHANGE_USER: ok\nCOM_INIT_DB: ok\nCOM_FIELD_LIST: ok 2\n"
	       "COM_STATISTICS: ok\nCOM_SET_OPTION: ok\n" CLEAN);
}

TEST(the_status_says_what_a_backslash_does)
{
	command("\3SET sql_mode = 'NO_BACKSLASH_ESCAPES'");
	answer(OK("\0", NO_ESCAPES));
	command("\3DO 'a\\', 'secret'");
	answer(OK("\0", NO_ESCAPES));
	expect("SET sql_mode = ?: ok 0\nDO ?, ?: ok 0\n" CLEAN);
}

/* A packet of @len bytes: @front, then filling, then @back. */
static void put_long_packet(bool is_client, const char *front, size_t len, const char *back)
{
	struct buf payload = {};

	buf_puts(&payload, front);
	buf_fill(&payload, payload.len, 'x', len - strlen(front) - strlen(back));
	buf_puts(&payload, back);
	put_packet(is_client, payload.data, payload.len);
	buf_free(&payload);
}

TEST(packets_of_16_mb)
{
	put_long_packet(true, "\3SELECT '", PACKET_PART_MAX, "' FROM t");
	server("\1"), server(COLUMN);
	put_long_packet(false, "\xfe", PACKET_PART_MAX + 9, "\xfe");
	server(OK_AS_EOF(DONE));
	expect("SELECT ? FROM t: ok 1\n" CLEAN);
}

TEST(long_query_attributes_hide_the_statement)
{
	struct buf payload = {};

	ping();
	buf_add(&payload, "\3\1\1\0\1\xfe\0\1k\xfc\0\x30", 12);
	buf_fill(&payload, payload.len, 'x', 0x3000);
	buf_puts(&payload, "DO 1");
	sequence = 0;
	put_packet(true, payload.data, payload.len);
	buf_free(&payload);
	server(OK("\0", DONE));
	expect("COM_PING: ok\n...: ok 0\n" CLEAN);
}

TEST(a_command_that_is_too_large_is_refused_early)
{
	ping();
	sequence = 0;
	put_long_packet(true, "\3SELECT '", 20000, "'");
	turn_of(true, false)->len -= 5000;
	server("\xff\x81\x04#08S01");
	raw(true, "the rest");
	expect("COM_PING: ok\nSELECT ?...: 1153\n" CLEAN);

	ping();
	raw(true, "\0\0\x30\0");
	answer("\xff\x81\x04#08S01");
	expect("COM_PING: ok\n: 1153\n" CLEAN);
}

TEST(a_late_join_waits_for_a_command)
{
	server("\3rows that look like a query"), server(ROW), server(EOF_(DONE));
	ping();
	expect("dropped\nCOM_PING: ok\n" CLEAN);

	raw(true, "the end of a secret'");
	answer(OK("\0", DONE));
	ping();
	expect("COM_PING: ok\n" CLEAN);
}

TEST(a_late_join_may_begin_with_any_command)
{
	command("\2shop"), answer(OK("\0", DONE));
	expect("COM_INIT_DB: ok\n" CLEAN);
	command("\x11root\0\6secret"), answer(OK("\0", DONE));
	expect("COM_CHANGE_USER: ok\n" CLEAN);
	command("\4items\0"), answer(ERROR_1146);
	expect("COM_FIELD_LIST: 1146\n" CLEAN);
	command("\x0c\7\0\0\0"), answer(OK("\0", DONE));
	expect("COM_PROCESS_KILL: ok\n" CLEAN);
}

TEST(a_gap_costs_only_the_queries_that_it_hits)
{
	ping();
	raw(true, "\x13\0\0\0\3SELECT 'sec"), gap(true, 2), raw(true, "t', 1");
	answer("\1"), server(COLUMN);
	raw(false, "\7\0\0\3\6s"), gap(false, 5), sequence++;
	server(OK_AS_EOF(DONE));
	command("\3SELECT a FROM t");
	answer("\1"), gap(false, 40), server(OK_AS_EOF(DONE));
	ping();
	expect("COM_PING: ok\nSELECT ?...: ok 1\ndropped\nCOM_PING: ok\n"
	       "1 breaks, 0 unpaired, 0 compressed");
}

TEST(nonsense_gives_a_loss_and_no_row)
{
	ping();
	command("\3DO 1");
	sequence = 5, server(OK("\0", DONE));
	ping();
	answer(OK("\0", DONE));
	ping();
	answer(ERROR_1146); /* as before an idle connection is closed */
	expect("COM_PING: ok\ndropped\nCOM_PING: ok\nCOM_PING: ok\n"
	       "2 breaks, 1 unpaired, 0 compressed");
}

TEST(a_close_aborts)
{
	ping();
	command("\3DO SLEEP(9)");
	expect("COM_PING: ok\nDO SLEEP(?): aborted\n" CLEAN);
}

TEST(compression_is_counted_once)
{
	const char *expected = "0 breaks, 0 unpaired, 1 compressed";

	server(GREETING);
	client(LOGIN_START("\xa5\xa6\x0f\0") "root\0\0");
	server(OK("\0", DONE));
	raw(true, "\x09\0\0\0\0\0\0\5\0\0\0\3DO 1");
	expect(expected);
	raw(true, "\x09\0\0\0\0\0\0\5\0\0\0\3DO 1");
	expect(expected);
	raw(true, "\x09\0\0\0\x80\0\0\x78\x9c"
		  "1234567");
	expect(expected);
}

TEST(a_pipeline_has_a_limit)
{
	struct hearer hearer;

	ping();
	for (int i = 0; i <= MYSQL_PIPELINE_MAX; i++)
		command("\x0e");
	answer(OK("\0", DONE));
	hearer = play(ROLE_CLIENT, (struct cutting){ NOWHERE, NOWHERE, NOWHERE });
	assert_true(starts_with(buf_str(&hearer.heard), "COM_PING: ok\ndropped\n"));
	assert_true(
		ends_with(buf_str(&hearer.heard), "dropped\n1 breaks, 0 unpaired, 0 compressed"));
	buf_free(&hearer.heard);
	forget();
}

#define claims(text) mysql_protocol.claims(&(struct piece){ DIR_IN, text, sizeof(text) - 1 })

TEST(only_mysql_is_claimed)
{
	assert_true(claims("\5\0\0\0\3DO 1"));
	assert_true(claims("\5\0\0\0\x19\1\0\0\0\1\0\0\0\x0e"));
	assert_true(claims("\x33\0\0\0" GREETING));
	assert_true(claims("\5\0\0\0\2shop"));
	assert_true(claims("\5\0\0\0"));
	assert_true(claims("\x90\0\0\2"));
	assert_true(claims("\x09\0\0\0\0\0\0"));
	assert_false(claims("\5\0\0\1"));
	assert_false(claims("\5\0\0\0\3DO 1\7\0\0\1" ROW));
	assert_false(claims("GET / HTTP/1.1\r\n\r\n"));
	assert_false(claims("*1\r\n"));
	assert_false(claims("\x16\3\1\0\5hello"));
	assert_false(claims("Q\0\0\0\x16SELECT 1234567890\0"));
	assert_false(claims("\0\0\0\x08\x04\xd2\x16\x2f"));
	assert_false(claims("\0\0\0\4\0\0\0\0\0"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_connection_from_its_greeting),
		cmocka_unit_test(tls_begins_after_the_greeting),
		cmocka_unit_test(rows_end_with_or_without_deprecate_eof),
		cmocka_unit_test(several_results_are_one_query),
		cmocka_unit_test(a_query_lasts_from_its_first_piece_to_its_last),
		cmocka_unit_test(prepared_statements_are_shown_by_their_text),
		cmocka_unit_test(direct_execution_is_pipelined),
		cmocka_unit_test(a_cursor_is_opened_and_then_fetched),
		cmocka_unit_test(query_attributes_are_left_out),
		cmocka_unit_test(other_commands_are_shown_by_name),
		cmocka_unit_test(the_status_says_what_a_backslash_does),
		cmocka_unit_test(packets_of_16_mb),
		cmocka_unit_test(long_query_attributes_hide_the_statement),
		cmocka_unit_test(a_command_that_is_too_large_is_refused_early),
		cmocka_unit_test(a_late_join_waits_for_a_command),
		cmocka_unit_test(a_late_join_may_begin_with_any_command),
		cmocka_unit_test(a_gap_costs_only_the_queries_that_it_hits),
		cmocka_unit_test(nonsense_gives_a_loss_and_no_row),
		cmocka_unit_test(a_close_aborts),
		cmocka_unit_test(compression_is_counted_once),
		cmocka_unit_test(a_pipeline_has_a_limit),
		cmocka_unit_test(only_mysql_is_claimed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
