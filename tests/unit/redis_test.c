// SPDX-License-Identifier: MIT
/* The Redis parser, on conversations that are split, have gaps or are joined late. */
#include "unit.h"

#include <stdlib.h>

#include "proto/db/query.h"
#include "proto/redis/redis.h"
#include "util/clock.h"

/*
 * A script is a list of steps. The first character of each says what it is: '>' the client's bytes,
 * '<' the server's, ')' and '(' a gap in those of as many bytes as follow, '.' a second's pause,
 * and 'x' the server's close. "|" stands for CRLF.
 */
#define SCRIPT(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define GET ">*2|$3|GET|$1|k|"

struct talk {
	struct query_listener listener;
	void *parser;
	enum role role;
	struct buf heard;
	u64 time;
	int open;
};

static void on_opened(struct query_listener *listener, void *owner __maybe_unused,
		      struct query *query __maybe_unused)
{
	((struct talk *)listener)->open++;
}

static void on_ended(struct query_listener *listener, void *owner __maybe_unused,
		     const struct query *query)
{
	struct talk *talk = (struct talk *)listener;

	assert_true(talk->open-- > 0);
	assert_int_equal(query->role, talk->role);
	buf_add(&talk->heard, query->statement.data, query->statement.len);
	buf_printf(&talk->heard, "%s: %s", query->statement_cut ? "..." : "",
		   *query->status ? query->status : outcome_name(query->operation.outcome));
	if (query->has_rows)
		buf_printf(&talk->heard, " %llu", query->rows);
	buf_puts(&talk->heard, "; ");
}

static void on_dropped(struct query_listener *listener, void *owner __maybe_unused,
		       const struct query *query __maybe_unused)
{
	struct talk *talk = (struct talk *)listener;

	assert_true(talk->open-- > 0);
	buf_puts(&talk->heard, "dropped; ");
}

static struct buf bytes_of(const char *text)
{
	struct buf bytes = {};

	for (; *text; text++)
		buf_add(&bytes, *text == '|' ? "\r\n" : text, *text == '|' ? 2 : 1);
	return bytes;
}

static void say(struct talk *talk, const char *step, size_t piece_max)
{
	bool is_command = *step == '>' || *step == ')', is_gap = *step == ')' || *step == '(';
	enum direction direction = is_command == (talk->role == ROLE_SERVER) ? DIR_IN : DIR_OUT;
	struct buf bytes = bytes_of(step + 1);

	talk->time += *step == '.' ? NS_PER_SEC : 10;
	if (*step == 'x')
		redis_protocol.end(talk->parser, direction, true, talk->time);
	for (size_t at = 0; at < bytes.len; at += piece_max) {
		struct piece piece = { direction,
				       is_gap ? NULL : bytes.data + at,
				       min(piece_max, bytes.len - at),
				       { .time = talk->time + 1 },
				       talk->time };

		redis_protocol.feed(talk->parser, &piece);
	}
	buf_free(&bytes);
}

static void talk_begin(enum role role, enum join join, bool reveals, struct talk *talk)
{
	*talk = (struct talk){ { on_opened, on_ended, on_dropped, reveals }, .role = role };
	talk->parser = redis_protocol.open(talk, NULL, join);
}

static void talk_finish(struct talk *talk, const char *expected)
{
	redis_protocol.free(talk->parser);
	assert_int_equal(talk->open, 0);
	if (talk->listener.breaks || talk->listener.unpaired)
		buf_printf(&talk->heard, "%llu breaks, %llu unpaired", talk->listener.breaks,
			   talk->listener.unpaired);
	assert_buf(&talk->heard, expected);
}

/* In both roles. If seen from the start, also in pieces of every size, bar an inline opening. */
static void check(enum join join, bool reveals, const char *const *script, const char *expected)
{
	for (enum role role = ROLE_SERVER; role <= ROLE_CLIENT; role++) {
		for (size_t size = join == JOIN_AT_START ? 1 : 100; size <= 100; size++) {
			struct talk talk;

			talk_begin(role, join, reveals, &talk);
			for (const char *const *step = script; *step; step++)
				say(&talk, *step,
				    size == 100 || (step == script && (*step)[1] != '*') ? 1 << 20 :
											   size);
			talk_finish(&talk, expected);
		}
	}
}

#define assert_talk(expected, ...) check(JOIN_AT_START, false, SCRIPT(__VA_ARGS__), expected)
#define assert_late(expected, ...) check(JOIN_ANYWHERE, false, SCRIPT(__VA_ARGS__), expected)
#define assert_revealed(expected, command)                                        \
	check(JOIN_AT_START, true, SCRIPT(">PING|", "<+PONG|", command, "<+OK|"), \
	      "PING: ok; " expected ": ok; ")

TEST(statements_have_only_known_names)
{
	assert_talk(
		"SET ?: ok; CONFIG GET ?: ok 2; GET ?: ok 0; DBSIZE: ok; ",
		">*3|$3|set|$3|get|$4|a|b|*3|$6|Config|$3|get|$4|port|*2|$3|GET|$4|HELP|*1|$6|DBSIZE|",
		"<+OK|*2|$4|port|$1|1|$-1|:3|");
	assert_talk("?: ERR; CLIENT ?: ERR; ?: ERR; JSON.GET ?: ok 1; ?: ERR; ",
		    ">*2|$7|hunter2|$1|x|*2|$6|CLIENT|$7|hunter2|*1|$10|CONFIG GET|",
		    "<-ERR unknown command 'hunter2'|-ERR no|-ERR no|",
		    ">*2|$8|json.get|$1|k|*1|$9|user.name|", "<$2|{}|-ERR no|");
}

TEST(every_type_of_reply)
{
	assert_talk(
		"GET ?: ok 2; GET ?: ok 1; GET ?: ok 1; GET ?: ok 0; GET ?: ok 0; GET ?: ok 1; ",
		GET, "<*2|*2|:1|*0|%1|+a|~1|#t|", GET,
		"<%1|,1.5|(123456789012345678901234567890123|", GET, "<=6|txt:ab|", GET, "<_|", GET,
		"<*-1|", GET, "<$0||");
	assert_talk("GET ?: WRONGTYPE; GET ?: MOVED; GET ?: SYNTAX; GET ?: ERR; GET ?: ERR; ", GET,
		    "<-WRONGTYPE Operation against a key holding the wrong kind|", GET,
		    "<-MOVED 1 a:1|", GET, "<!10|SYNTAX bad|", GET, "<-secret text|", GET,
		    "<-KEY42|");
}

TEST(an_attribute_is_no_reply)
{
	static const char reply[] = "|1\r\n+a\r\n*1\r\n:1\r\n*2\r\n|0\r\n:1\r\n:2\r\n";
	struct talk talk;

	talk_begin(ROLE_CLIENT, JOIN_AT_START, false, &talk);
	say(&talk, GET, 99);
	for (const char *byte = reply; *byte; byte++) {
		assert_true(redis_protocol.busy(talk.parser));
		redis_protocol.feed(talk.parser, &(struct piece){ DIR_IN, byte, 1 });
	}
	talk_finish(&talk, "GET ?: ok 2; ");
}

TEST(inline_commands)
{
	assert_talk("GET ?: ok 0; PING: ok; CLIENT ID: ok; SET ?: ok; ", ">GET key|",
		    ">|*0|  ping\n'client' \"id\"|set \"a b\" c|", "<$-1|+PONG|:1|+OK|");
	/* Memcached's. */
	assert_talk("", ">get key|", "<END|", ">get key|", "x");
}

static bool claims(const char *text)
{
	struct buf bytes = bytes_of(text);
	bool is_claimed = redis_protocol.claims(&(struct piece){ DIR_IN, bytes.data, bytes.len });

	buf_free(&bytes);
	return is_claimed;
}

TEST(only_commands_are_claimed)
{
	assert_true(claims("GET key|") && claims("ping\n") && claims("*3|$3|SET|$1|k|$900|ab"));
	assert_false(claims("GET / HTTP/1.1|Host: x||") || claims("GET http://x/ HTTP/1.0||") ||
		     claims("COPY /a HTTP/1.1|") || claims("GET /|") || claims("GET lo") ||
		     claims("HTTP/1.1 200 OK|") || claims("PRI * HTTP/2.0|") || claims("EHLO x|") ||
		     claims("*2|$1|a|$1|b|") || claims("*3|$9|subscribe|$1|a|:1|") ||
		     claims("+OK|"));
}

TEST(subscriptions)
{
	assert_talk(
		"SUBSCRIBE ?: ok; PING: ok; GET ?: ERR; UNSUBSCRIBE: ok; LRANGE ?: ok 3; ",
		">subscribe a b|", "<*3|$9|subscribe|$1|a|:1|*3|$9|subscribe|$1|b|:2|",
		">ping|get k|unsubscribe|lrange l 0 2|",
		"<*3|$7|message|$1|a|$1|x|*2|$4|pong|$0||*4|$8|pmessage|$1|*|$1|a|$1|x|-ERR no|",
		"<*3|$11|unsubscribe|$1|a|:1|*3|$11|unsubscribe|$1|b|:0|*3|$7|message|$1|a|$1|x|");
	assert_talk("SUBSCRIBE ?: ok; GET ?: ok 0; ", ">subscribe a|get k|",
		    "<>3|$9|subscribe|$1|a|:1|>3|$7|message|$1|a|$1|x|>2|$10|invalidate|_|_|");
	assert_talk("SUBSCRIBE ?: aborted; ", ">subscribe a b|", "<*3|$9|subscribe|$1|a|:1|", "x");
	assert_talk("EVAL ?: ok 3; ", ">eval s 0|", "<*3|$9|subscribe|$1|a|:1|");
	assert_late("PING: ok; ", "<*3|$7|message|$1|a|$1|x|", ">ping|",
		    "<*3|$7|message|$1|a|$1|x|*2|$4|pong|$0||");
}

TEST(monitor_and_client_reply)
{
	assert_talk("MONITOR: ok; ECHO ?: ok 1; ", ">monitor|", "<+OK|", ">echo a|",
		    "<+1798565125.601309 [0 127.0.0.1:1] \"ping\"|$1|a|");
	assert_talk("CLIENT REPLY ?: complete; GET ?: complete; CLIENT REPLY ?: ok; GET ?: ok 0; ",
		    ">client reply off|get a|client reply on|get b|", "<+OK|$-1|");
	assert_talk("CLIENT REPLY ?: complete; GET ?: complete; PING: ok; ",
		    ">client reply skip|get a|ping|", "<+PONG|");
	assert_talk("CLIENT REPLY ?: complete; RESET: ok; ", ">client reply off|reset|",
		    "<+RESET|");
	assert_late("dropped; CLIENT REPLY ?: ok; ", GET, ">*3|$6|client|$5|reply|$2|on|", "<+OK|");
}

TEST(replication_is_not_read)
{
	assert_talk("PING: ok; ", ">ping|", "<+PONG|", ">psync ? -1|", "<+FULLRESYNC a 0|$1|x",
		    GET);
}

TEST(revealing_shows_all_but_passwords)
{
	assert_revealed("SET k \"a \\\"b\" \"\"", ">*4|$3|set|$1|k|$4|a \"b|$0||");
	assert_revealed("SET \"a b\" it's", ">set \"a b\" 'it\\'s'|");
	assert_revealed("AUTH ?", ">*3|$4|auth|$2|me|$2|pw|");
	assert_revealed("HELLO 3 auth ?", ">hello 3 auth me pw setname x|");
	assert_revealed("HELLO 3 \\x61uth ?", ">hello 3 \"\\x61uth\" me pw|");
	assert_revealed("MIGRATE h 1 k 0 9 AUTH2 ?", ">migrate h 1 k 0 9 AUTH2 me pw|");
	assert_revealed("ACL SETUSER ?", ">acl setuser me on >pw|");
	assert_revealed("ACL DRYRUN me auth ?", ">acl dryrun me auth pw|");
	assert_revealed("CONFIG SET hz 5 requirepass ?", ">config set hz 5 requirepass pw|");
	assert_revealed("CONFIG SET masterauth ?", ">config set masterauth pw|");
	assert_revealed("SENTINEL set ?", ">sentinel set m auth-pass pw|");
	assert_revealed("auht ?", ">auht pw|");
	check(JOIN_AT_START, true, SCRIPT(">*4|$5|hello|$4|a", ")ut", ">h|$2|me|$2|pw|", "<+OK|"),
	      "HELLO a...: ok; ");
}

TEST(a_long_statement_is_cut)
{
	struct buf command = {}, expected = {};

	buf_printf(&command, ">*3|$3|SET|$5000|%05000d|$1|v|", 0);
	buf_printf(&expected, "SET %0*d...: ok; ", STATEMENT_MAX - 4, 0);
	check(JOIN_AT_START, true, SCRIPT(buf_str(&command), "<+OK|"), buf_str(&expected));
	buf_free(&command);
	buf_free(&expected);
}

TEST(gaps)
{
	struct talk talk;

	assert_talk("SET ?: ok; GET ?: ok 1; ", ">*3|$3|SET|$1|k|$5|", ")hello|", "<+OK|", GET,
		    "<$5|h", "(ell", "<o|");
	assert_late("GET ?: ok 0; dropped; GET ?: ok 0; 1 breaks, 0 unpaired", GET, "<_|", GET,
		    "<*2|$1|", "(a|$1|", "<b|", GET, "<_|");
	assert_late("GET ?: ok 0; GET ?: ok 0; 1 breaks, 0 unpaired", GET, "<_|",
		    ")*3|$3|SET|$1|k|$6|", ">PING||", "<+OK|", GET, "<_|");

	talk_begin(ROLE_CLIENT, JOIN_AT_START, false, &talk);
	say(&talk, ">*2|$3|GET|$900|ab", 99);
	assert_int_equal(redis_protocol.skippable(talk.parser, DIR_OUT), 898);
	say(&talk, "<$70000|", 99);
	assert_int_equal(redis_protocol.skippable(talk.parser, DIR_IN), 70000);
	talk_finish(&talk, "");
}

TEST(joining_late)
{
	assert_late("GET ?: ok 0; ", ">alue|", "<+OK|", GET, "<_|");
	assert_late("GET ?: ok 0; GET ?: ok 1; GET ?: ok 0; ", GET, GET, "<_|$1|a|", GET, "<_|");
	assert_talk("GET ?: ok 0; GET ?: ok 0; GET ?: ok 0; ", GET, GET, "<_|", GET, "<_|_|");
}

TEST(a_list_of_words_is_not_taken_for_a_command)
{
	struct talk talk;

	talk_begin(ROLE_CLIENT, JOIN_ANYWHERE, false, &talk);
	say(&talk, "<*2|$3|del|$1|x|", 99);
	say(&talk, GET, 99);
	say(&talk, "<_|", 99);
	talk_finish(&talk, "dropped; GET ?: ok 0; ");
}

TEST(a_reply_can_overtake_its_command)
{
	static const char ping[] = "*1\r\n$4\r\nPING\r\n";
	struct talk talk;

	talk_begin(ROLE_CLIENT, JOIN_AT_START, false, &talk);
	say(&talk, GET, 99);
	say(&talk, "<_|+PONG|", 99);
	redis_protocol.feed(
		talk.parser,
		&(struct piece){
			DIR_OUT, ping, strlen(ping), { .time = talk.time + 5 }, talk.time - 5 });
	say(&talk, GET, 99);
	say(&talk, "<$1|a|", 99);
	talk_finish(&talk, "GET ?: ok 0; PING: ok; GET ?: ok 1; ");
}

TEST(commands_beyond_the_bound_are_counted_and_shift_no_pair)
{
	struct talk talk;

	talk_begin(ROLE_SERVER, JOIN_AT_START, false, &talk);
	for (int i = 0; i < 20000; i++)
		say(&talk, GET, 99);
	assert_int_equal(talk.open, 16384);
	say(&talk, "<_|", 99);
	say(&talk, ">ping|", 99);
	for (int i = 1; i < 20000; i++)
		say(&talk, "<_|", 99);
	talk.heard.len = 0;
	say(&talk, "<-LOADING|", 99);
	talk_finish(&talk, "PING: LOADING; 0 breaks, 3616 unpaired");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(statements_have_only_known_names),
		cmocka_unit_test(every_type_of_reply),
		cmocka_unit_test(an_attribute_is_no_reply),
		cmocka_unit_test(inline_commands),
		cmocka_unit_test(only_commands_are_claimed),
		cmocka_unit_test(subscriptions),
		cmocka_unit_test(monitor_and_client_reply),
		cmocka_unit_test(replication_is_not_read),
		cmocka_unit_test(revealing_shows_all_but_passwords),
		cmocka_unit_test(a_long_statement_is_cut),
		cmocka_unit_test(gaps),
		cmocka_unit_test(joining_late),
		cmocka_unit_test(a_list_of_words_is_not_taken_for_a_command),
		cmocka_unit_test(a_reply_can_overtake_its_command),
		cmocka_unit_test(commands_beyond_the_bound_are_counted_and_shift_no_pair),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
