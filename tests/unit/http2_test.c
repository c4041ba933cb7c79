// SPDX-License-Identifier: MIT
#include "http2_wire.h"

/* Header blocks, from HPACK's static table. */
#define GET "\x82"
#define ROOT "\x84"
#define OK "\x88"
#define NOT_FOUND "\x8d"
#define NEW_PATH(letter) "\x44\x02/" letter
#define NEWEST "\xbe"
#define SECOND_NEWEST "\xbf"

static struct talk talk;
static u64 now;

static void say(enum http_side side, u8 type, u8 flags, u32 stream, const char *payload, size_t len)
{
	struct buf wire = {};

	put_frame(&wire, type, flags, stream, payload, len);
	talk_say(&talk, side, wire.data, wire.len, ++now);
	buf_free(&wire);
}

#define client(type, flags, stream, text) \
	say(HTTP_REQUEST, type, flags, stream, text, sizeof(text) - 1)
#define server(type, flags, stream, text) \
	say(HTTP_RESPONSE, type, flags, stream, text, sizeof(text) - 1)
#define ask(stream, block) client(FRAME_HEADERS, WHOLE, stream, block)
#define answer(stream, block) server(FRAME_HEADERS, WHOLE, stream, block)

static void begin(enum role role, enum join join)
{
	talk = (struct talk){ .protocol = &http2_protocol,
			      .role = role,
			      .describe = describe_briefly };
	now = 0;
	talk_open(&talk, join);
	if (join == JOIN_AT_START)
		talk_say(&talk, HTTP_REQUEST, PREFACE, strlen(PREFACE), 0);
}

static void expect(const char *heard, u64 unpaired)
{
	assert_string_equal(buf_str(&talk.heard), heard);
	talk_free(&talk);
	assert_int_equal(talk.listener.unpaired, unpaired);
}

TEST(a_late_table_is_right_as_far_as_it_goes)
{
	begin(ROLE_SERVER, JOIN_ANYWHERE);
	ask(3, GET NEWEST);
	answer(3, OK);
	ask(5, GET NEW_PATH("b") "\x7f\x05\x01v"); /* inserts a field whose name we never saw */
	answer(5, NEWEST);
	ask(7, GET SECOND_NEWEST);
	answer(7, NOT_FOUND);
	expect("GET  200\nGET /b 0\nGET /b 404\n", 0);
}

TEST(a_gap_over_a_header_block_empties_the_table)
{
	begin(ROLE_SERVER, JOIN_AT_START);
	ask(1, GET NEW_PATH("a"));
	talk_say(&talk, HTTP_REQUEST, NULL, 14, 0);
	ask(5, GET NEWEST);
	answer(5, OK);
	assert_int_equal(talk.listener.breaks, 1);
	expect("GET /a 0 lost\nGET  200\n", 0);
}

TEST(a_guess_needs_an_answer)
{
	begin(ROLE_SERVER, JOIN_ANYWHERE);
	ask(9, GET ROOT);
	talk_end(&talk, HTTP_RESPONSE, true, 1);
	expect("", 1);
}

TEST(goaway_and_resets_abort)
{
	begin(ROLE_CLIENT, JOIN_AT_START);
	ask(1, GET NEW_PATH("a"));
	ask(3, GET NEW_PATH("b"));
	ask(5, GET NEW_PATH("c"));
	server(FRAME_GOAWAY, 0, 0, "\0\0\0\3\0\0\0\0");
	client(FRAME_RST_STREAM, 0, 1, "\0\0\0\x08");
	answer(1, OK);
	answer(3, OK);
	expect("GET /c 0 aborted\nGET /a 0 aborted\nGET /b 200\n", 0);
}

TEST(an_early_response_is_complete_despite_the_reset)
{
	begin(ROLE_SERVER, JOIN_AT_START);
	talk.describe = describe_fully;
	client(FRAME_HEADERS, FRAME_END_HEADERS, 1, GET ROOT);
	answer(1, NOT_FOUND);
	server(FRAME_RST_STREAM, 0, 1, "\0\0\0\0");
	expect("GET / 404 bytes 11/10 at 1/2/2\n", 0);
}

TEST(a_response_that_overtakes_its_request_has_no_latency)
{
	begin(ROLE_CLIENT, JOIN_AT_START);
	talk.describe = describe_fully;
	ask(1, GET ROOT);
	answer(3, OK);
	ask(3, GET ROOT);
	expect("GET / 200 bytes 11/10 at 0/2/2\n", 1);
}

TEST(a_table_may_be_larger_than_ours)
{
	begin(ROLE_SERVER, JOIN_AT_START);
	ask(1, "\x3f\xe1\xff\x7f" GET NEW_PATH("a"));
	ask(3, GET NEWEST);
	answer(3, OK);
	expect("GET /a 200\n", 1);
}

TEST(a_block_beyond_the_limit_keeps_its_front)
{
	static char filler[FRAME_USUAL_MAX];

	memset(filler, 0x90, sizeof(filler));
	begin(ROLE_SERVER, JOIN_AT_START);
	client(FRAME_HEADERS, FRAME_END_STREAM, 1, GET NEW_PATH("a"));
	for (size_t len = 0; len < FRAME_BLOCK_MAX; len += sizeof(filler))
		say(HTTP_REQUEST, FRAME_CONTINUATION, 0, 1, filler, sizeof(filler));
	client(FRAME_CONTINUATION, FRAME_END_HEADERS, 1, NEW_PATH("b"));
	ask(3, GET NEWEST);
	answer(1, OK);
	answer(3, OK);
	assert_int_equal(talk.listener.cut_blocks, 1);
	expect("GET /a 200\nGET  200\n", 0);
}

TEST(beyond_the_limit_the_oldest_stream_is_lost)
{
	begin(ROLE_SERVER, JOIN_AT_START);
	ask(1, GET NEW_PATH("a"));
	for (u32 i = 1; i <= 4096; i++)
		ask(2 * i + 1, GET ROOT);
	expect("GET /a 0 lost\n", 4096);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_late_table_is_right_as_far_as_it_goes),
		cmocka_unit_test(a_gap_over_a_header_block_empties_the_table),
		cmocka_unit_test(a_guess_needs_an_answer),
		cmocka_unit_test(goaway_and_resets_abort),
		cmocka_unit_test(an_early_response_is_complete_despite_the_reset),
		cmocka_unit_test(a_response_that_overtakes_its_request_has_no_latency),
		cmocka_unit_test(a_table_may_be_larger_than_ours),
		cmocka_unit_test(a_block_beyond_the_limit_keeps_its_front),
		cmocka_unit_test(beyond_the_limit_the_oldest_stream_is_lost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
