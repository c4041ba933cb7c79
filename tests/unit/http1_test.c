// SPDX-License-Identifier: MIT
/* Known conversations. Each is played in both roles, and cut into pieces of several sizes. */
#include <malloc.h>

#include "http_talk.h"

#define GET(url) "GET " url " HTTP/1.1\r\n\r\n"
#define POST(url, field) "POST " url " HTTP/1.1\r\n" field "\r\n\r\n"
#define REPLY(status, field) "HTTP/1.1 " #status " X\r\n" field "\r\n\r\n"
#define OK REPLY(200, "Content-Length: 2") "ok"
#define CHUNKED "Transfer-Encoding: chunked"

/*
 * A step begins with '>' for the client or '<' for the server. Then come its bytes; or "#N", a gap
 * of N bytes; "#?", one of unknown length; "#eof" or "#reset". The first step is at time 1.
 */
struct script {
	const char *steps[12];
	const char *heard;
	bool late;  /* joined anywhere instead of at the start */
	bool whole; /* what is heard depends on where the calls begin */
	bool dropped;
	void (*describe)(struct buf *out, const struct exchange *exchange);
	u64 breaks;
};

static const char *header_names[] = { "X-One", "x-two" };

static void play_step(struct talk *talk, const char *step, size_t size, u64 time)
{
	enum http_side side = *step++ == '>' ? HTTP_REQUEST : HTTP_RESPONSE;
	size_t len = strlen(step);

	if (streq(step, "#eof") || streq(step, "#reset"))
		talk_end(talk, side, streq(step, "#eof"), time);
	else if (step[0] == '#')
		talk_say(talk, side, NULL, strtoull(step + 1, NULL, 10) ?: PIECE_LEN_UNKNOWN, time);
	else
		for (size_t at = 0; at < len; at += size)
			talk_say(talk, side, step + at, min(size, len - at), time);
}

static void play(const struct script *script, enum role role, size_t size)
{
	struct talk talk = { .role = role, .describe = script->describe ?: describe_briefly };

	talk.listener.headers = (strings_t){ header_names, ARRAY_SIZE(header_names) };
	talk_open(&talk, script->late ? JOIN_ANYWHERE : JOIN_AT_START);
	for (size_t i = 0; script->steps[i]; i++)
		play_step(&talk, script->steps[i], size, i + 1);
	assert_string_equal(buf_str(&talk.heard), script->heard);
	assert_int_equal(talk.wanted, !script->dropped);
	assert_int_equal(talk.listener.breaks, script->breaks);
	talk_free(&talk);
}

static void check_script(const struct script *script)
{
	static const size_t sizes[] = { 1 << 20, 1, 2, 3, 7, 64, 2000 };

	for (size_t i = 0; i < (script->whole ? 1 : ARRAY_SIZE(sizes)); i++) {
		play(script, ROLE_SERVER, sizes[i]);
		play(script, ROLE_CLIENT, sizes[i]);
	}
}

#define check(...) check_script(&(struct script){ __VA_ARGS__ })

/* @front, @count copies of @c, and @back. */
static const char *padded(struct buf *buf, const char *front, char c, size_t count,
			  const char *back)
{
	buf->len = 0;
	buf_puts(buf, front);
	buf_fill(buf, buf->len, c, count);
	buf_puts(buf, back);
	return buf_str(buf);
}

TEST(times_run_from_first_byte_to_last)
{
	check({ ">\r\n", ">G", ">ET /a HTTP/1.1\r\n\r\n", "<H", "<TTP/1.1 200 X\r\n",
		"<Content-Length: 2\r\n\r\no", "<k", "<#eof" },
	      "GET /a 200 bytes 19/39 at 2/4/7\n", .describe = describe_fully);
}

TEST(a_proxy_header_is_passed_over_however_it_is_cut)
{
	static const char text[] = "PROXY UNKNOWN\r\n" GET("/a");
	static const char binary[] = "\r\n\r\n\0\r\nQUIT\n!\x11\0\3\n\0\n" GET("/a");
	static const char response[] = "HTTP/1.1 204 X\r\n\r\n";
	const struct slice openings[] = { { text, sizeof(text) - 1 },
					  { binary, sizeof(binary) - 1 } };

	array_for_each(opening, openings) {
		for (size_t cut = 1; cut < opening->len; cut++) {
			struct talk talk = { .role = ROLE_SERVER, .describe = describe_briefly };

			talk_open(&talk, JOIN_AT_START);
			talk_say(&talk, HTTP_REQUEST, opening->data, cut, 1);
			talk_say(&talk, HTTP_REQUEST, opening->data + cut, opening->len - cut, 2);
			talk_say(&talk, HTTP_RESPONSE, response, sizeof(response) - 1, 3);
			assert_string_equal(buf_str(&talk.heard), "GET /a 204\n");
			talk_free(&talk);
		}
	}
}

TEST(pipelined_requests_are_answered_in_order)
{
	check({ ">" GET("/a") "HEAD /b HTTP/1.1\r\n\r\n" GET("/c"),
		"<" OK REPLY(201, "Content-Length: 500") REPLY(404, "Content-Length: 0") },
	      "GET /a 200\nHEAD /b 201\nGET /c 404\n");
}

TEST(some_statuses_have_no_body)
{
	check({ ">" GET("/a"), "<" REPLY(204, CHUNKED), ">" GET("/b"),
		"<" REPLY(304, "Content-Length: many"), ">" GET("/c"), "<" OK },
	      "GET /a 204\nGET /b 304\nGET /c 200\n");
}

TEST(interim_responses_count_towards_the_final_one)
{
	check({ ">" POST("/a", "Content-Length: 2"), "<HTTP/1.1 100\r\n\r\n", ">hi", "<" OK },
	      "POST /a 200 bytes 41/55 at 1/2/4\n", .describe = describe_fully);
}

TEST(a_response_may_end_before_its_request)
{
	check({ ">" POST("/a", "Content-Length: 4") "hi", "<" OK, ">ho" },
	      "POST /a 200 bytes 43/39 at 1/2/2\n", .describe = describe_fully);
	check({ ">" POST("/a", "Content-Length: 4"), "<" OK, "<#eof" },
	      "POST /a 200 bytes 39/39 at 1/2/2\n", .describe = describe_fully);
}

TEST(framing_fields_are_read_as_the_rfc_says)
{
	check({ ">" POST("/a", "Content-Length: 99\r\ntransfer-encoding: gzip,\tCHUNKED ,") "A ;x=\"y\"\r\n0123456789\r\n000\r\nContent-Length: 7\r\n\r\n" GET(
			"/b"),
		"<" OK OK },
	      "POST /a 200\nGET /b 200\n");
	check({ ">" POST("/a", "Content-Length: 2, 2\r\nContent-Length:\r\n 2") "hi" GET("/b"),
		"<" OK OK },
	      "POST /a 200\nGET /b 200\n");
	check({ ">" POST("/a", "X: y\r\n Content-Length: 5\r\nX-Content-Length: 5") GET("/b"),
		"<" OK OK },
	      "POST /a 200\nGET /b 200\n");
	check({ ">GET /a b HTTP/1.0\n\n", "<HTTP/1.0 200\nContent-Length: 0\n\n" },
	      "GET /a b 200\n");
}

TEST(a_request_of_doubtful_length_is_the_last_to_be_followed)
{
	static const char *const requests[] = {
		">" POST("/a", "Content-Length: 1\r\nContent-Length: 2") GET("/fake"),
		">" POST("/a", "Content-Length: -1") GET("/fake"),
		">" POST("/a", "Content-Length: 18446744073709551616") GET("/fake"),
		">" POST("/a", "Transfer-Encoding: chunked, gzip") GET("/fake"),
		">" POST("/a", CHUNKED) "10000000000000000\r\n\r\n" GET("/fake"),
		">" POST("/a", CHUNKED) "1\r\nab\r\n0\r\n\r\n" GET("/fake"),
	};

	array_for_each(request, requests)
		check({ *request, "<" REPLY(400, "Content-Length: 0"), ">" GET("/b"), "<" OK },
		      "POST /a 400\nGET /b 200\n", .breaks = 1);
}

TEST(only_a_clean_close_ends_a_body_without_length)
{
	check({ ">" GET("/a"), ">#eof", "<HTTP/1.0 200 X\r\n\r\n", "<" OK, "<#eof" },
	      "GET /a 200 bytes 19/57 at 1/3/4\n", .describe = describe_fully);
	check({ ">" GET("/a"), "<" REPLY(200, "Transfer-Encoding: gzip") "0\r\n\r\n", "<#reset" },
	      "GET /a 200 aborted\n");
}

TEST(a_hang_up_aborts_what_is_open)
{
	check({ ">" GET("/a") GET("/b"), "<" REPLY(200, "Content-Length: 9") "hi", "<#eof" },
	      "GET /a 200 aborted bytes 19/39 at 1/2/3\nGET /b 0 aborted bytes 19/0 at 1/0/3\n",
	      .describe = describe_fully);
	check({ ">GET /a HT", "<#eof" }, "");
}

TEST(nothing_is_read_inside_a_tunnel)
{
	check({ ">" GET("/ws") GET("/early"), "<" REPLY(101, "Upgrade: x"), ">" GET("/fake"),
		"<" OK, "<#eof" },
	      "GET /ws 101\n", .dropped = true);
	check({ ">CONNECT a:1 HTTP/1.1\r\n\r\n", "<" REPLY(407, "Content-Length: 2") "no",
		">CONNECT a:1 HTTP/1.1\r\n\r\n", "<" REPLY(200, "Content-Length: 9"),
		">" GET("/fake"), "<" OK },
	      "CONNECT a:1 407\nCONNECT a:1 200\n", .dropped = true);
}

TEST(gaps_in_content_are_bridged)
{
	check({ ">" GET("/a"), "<" REPLY(200, "Content-Length: 5000000000"), "<#4999999999", "<x" },
	      "GET /a 200 bytes 19/5000000046 at 1/2/4\n", .describe = describe_fully);
	check({ ">" GET("/a"), "<" REPLY(200, CHUNKED) "10\r\n", "<#16", "<\r\n0\r\n\r\n" },
	      "GET /a 200\n");
}

TEST(other_gaps_are_reported_and_the_next_request_found)
{
	check({ ">" GET("/a"), "<" REPLY(200, CHUNKED) "10\r\n", "<#17", "<" OK, ">" GET("/b"),
		"<" OK },
	      "GET /a 200 lost bytes 19/0 at 1/2/0\nGET /b 200 bytes 19/39 at 5/6/6\n",
	      .describe = describe_fully, .breaks = 1);
	check({ ">" GET("/a"), "<" REPLY(200, "Content-Length: 99"), "<#?", ">" GET("/b"), "<" OK },
	      "GET /a 200 lost\nGET /b 200\n", .breaks = 1);
	check({ ">" GET("/a"), "<" OK, ">#19", "<" REPLY(500, "Content-Length: 0"), ">" GET("/c"),
		"<" OK },
	      "GET /a 200\nGET /c 200\n", .breaks = 1);
}

TEST(joining_late_invents_nothing)
{
	check({ "<" GET("/fake"), ">" GET("/a"), "<" OK }, "GET /a 200\n", .late = true,
	      .whole = true);
	check({ "<" GET("/fake") "more", ">" GET("/a"), "<" OK }, "GET /a 200\n", .late = true);
	check({ ">" GET("/fake") GET("/fake"), "<" OK, ">" GET("/a") GET("/b"), "<" OK OK },
	      "GET /a 0 lost\nGET /b 0 lost\n", .late = true);
	check({ ">ET /a HTTP/1.1\r\n\r\n", "<" OK, ">" GET("/b"), "<" OK }, "GET /b 200\n",
	      .late = true);
	check({ "<" GET("/fake"), ">#eof", "<#eof" }, "", .late = true);
	check({ ">" GET("/a"), "<" OK }, "GET /a 200\n", .late = true);
}

TEST(an_unanswered_request_in_doubt_counts_if_it_has_a_host)
{
	check({ ">" POST("/a", "Host: x"), "<#eof" }, "POST /a 0 aborted\n", .late = true);
}

TEST(two_responses_in_a_row_show_pipelining)
{
	check({ "<" OK OK, ">" GET("/c"), "<" OK }, "GET /c 0 lost\n", .late = true, .whole = true);
	check({ ">" GET("/c"), "<" OK OK }, "GET /c 0 lost\n", .late = true, .whole = true);
	check({ "<" REPLY(200, "Content-Length: 39"), "<" OK, ">" GET("/c"), "<" OK },
	      "GET /c 200\n", .late = true, .whole = true);
}

TEST(whole_exchanges_that_were_lost_do_not_show_pipelining)
{
	check({ ">" GET("/a"), ">#19", "<#78", ">" GET("/c"), "<" OK },
	      "GET /a 0 lost\nGET /c 200\n", .breaks = 1);
}

TEST(a_response_seen_before_its_request_shifts_no_others)
{
	check({ ">" GET("/a"), "<" OK, "<" OK, ">" GET("/b"), ">" GET("/c"),
		"<" REPLY(500, "Content-Length: 0"), ">" GET("/d"), "<" OK },
	      "GET /a 200\nGET /d 0 lost\n");
}

TEST(a_malformed_request_line_counts_only_if_it_is_answered_in_http)
{
#define REJECTED "<" REPLY(400, "Content-Length: 0")
	check({ ">GET /a b c\r\n\r\n", REJECTED }, "GET /a b c 400\n");
	check({ ">GET /a HTTP/9.9\r\nHost: x\r\n\r\n", REJECTED }, "GET /a 400\n");
	check({ ">" GET("/a") "GET /b c\r\n\r\n", "<" OK, REJECTED }, "GET /a 200\nGET /b c 400\n");
	check({ ">GET /a b\r\n\r\n", REJECTED, ">" GET("/c"), "<" OK },
	      "GET /a b 400\nGET /c 200\n");
	check({ ">GET /key\r\n", "<$-1\r\n", ">#eof", "<#eof" }, "");
	check({ ">GET /a b c\r\n\r\n", REJECTED }, "", .late = true);
}

TEST(another_protocol_is_given_up)
{
	struct talk talk = { .describe = describe_briefly };

	talk_open(&talk, JOIN_AT_START);
	for (int i = 0; i < 9; i++) {
		play_step(&talk, ">GET key\r\n", 64, 1);
		play_step(&talk, "<$-1\r\n", 64, 1);
		assert_int_equal(talk.wanted, i < 8);
	}
	assert_int_equal(talk.heard.len + talk.listener.unpaired + talk.listener.breaks, 0);
	talk_free(&talk);
}

TEST(a_long_url_is_cut_and_marked)
{
	struct buf step = {}, heard = {};

	for (size_t len = HTTP_URL_MAX - 1; len < HTTP_URL_MAX + 50; len++)
		check({ padded(&step, ">GET ", 'u', len, " HTTP/1.1\r\n\r\n"), "<" OK },
		      padded(&heard, "GET ", 'u', min(len, HTTP_URL_MAX),
			     len > HTTP_URL_MAX ? "... 200\n" : " 200\n"));
	check({ padded(&step, ">GET ", 'u', 9000, ""), "<" REPLY(414, "Content-Length: 0") },
	      padded(&heard, "GET ", 'u', HTTP_URL_MAX, "... 414\n"));
	buf_free(&step);
	buf_free(&heard);
}

static void describe_headers(struct buf *out, const struct exchange *exchange)
{
	for (size_t i = 0; i < exchange->header_count * 2; i++) {
		struct http_header *header = &exchange->headers[i / 2][i % 2];

		if (header->value.len > 20)
			buf_printf(out, "(%zu%s)", header->value.len, header->cut ? " cut" : "");
		else
			buf_printf(out, "[%s]", header->present ? buf_str(&header->value) : "-");
	}
}

TEST(named_headers_are_kept)
{
	struct buf step = {};

	check({ ">" POST("/", "x-one:  a \r\nCookie: c\r\n d\r\nX-ONE: b\r\n\tc\r\nX-Two:"),
		"<" REPLY(103, "X-One: hint") REPLY(200, CHUNKED) "0\r\nX-Two: trailer\r\n\r\n" },
	      "[a, b c][-][][trailer]\n", .describe = describe_headers);
	check({ padded(&step, ">GET / HTTP/1.1\r\nX-One: ", 'v', 100000, "\r\nX-Two: z\r\n\r\n"),
		"<" OK },
	      "(1024 cut)[-][z][-]\n", .describe = describe_headers);
	buf_free(&step);
}

TEST(a_pipeline_has_a_limit)
{
	struct talk talk = { .describe = describe_briefly };

	talk_open(&talk, JOIN_AT_START);
	for (int i = 0; i < 2 * 5000; i++)
		play_step(&talk, i < 5000 ? ">" GET("/a") : "<" OK, 64, 1);
	assert_int_equal(talk.heard.len, 4096 * strlen("GET /a 200\n"));
	assert_int_equal(talk.listener.breaks, 1);
	talk_free(&talk);
}

TEST(open_connections_take_little_memory)
{
	static struct talk talks[10000];
	size_t before = mallinfo2().uordblks;

	array_for_each(talk, talks) {
		talk_open(talk, JOIN_AT_START);
		play_step(talk, ">GET /a/request/under/way HTTP/1.1\r\nUser-Agent: half a li", 64,
			  1);
	}
	assert_in_range(mallinfo2().uordblks - before, 0, ARRAY_SIZE(talks) * 800);
	array_for_each(talk, talks) {
		talk_free(talk);
		assert_int_equal(talk->listener.unpaired, 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_run_from_first_byte_to_last),
		cmocka_unit_test(a_proxy_header_is_passed_over_however_it_is_cut),
		cmocka_unit_test(pipelined_requests_are_answered_in_order),
		cmocka_unit_test(some_statuses_have_no_body),
		cmocka_unit_test(interim_responses_count_towards_the_final_one),
		cmocka_unit_test(a_response_may_end_before_its_request),
		cmocka_unit_test(framing_fields_are_read_as_the_rfc_says),
		cmocka_unit_test(a_request_of_doubtful_length_is_the_last_to_be_followed),
		cmocka_unit_test(only_a_clean_close_ends_a_body_without_length),
		cmocka_unit_test(a_hang_up_aborts_what_is_open),
		cmocka_unit_test(nothing_is_read_inside_a_tunnel),
		cmocka_unit_test(gaps_in_content_are_bridged),
		cmocka_unit_test(other_gaps_are_reported_and_the_next_request_found),
		cmocka_unit_test(joining_late_invents_nothing),
		cmocka_unit_test(an_unanswered_request_in_doubt_counts_if_it_has_a_host),
		cmocka_unit_test(two_responses_in_a_row_show_pipelining),
		cmocka_unit_test(whole_exchanges_that_were_lost_do_not_show_pipelining),
		cmocka_unit_test(a_response_seen_before_its_request_shifts_no_others),
		cmocka_unit_test(a_malformed_request_line_counts_only_if_it_is_answered_in_http),
		cmocka_unit_test(another_protocol_is_given_up),
		cmocka_unit_test(a_long_url_is_cut_and_marked),
		cmocka_unit_test(named_headers_are_kept),
		cmocka_unit_test(a_pipeline_has_a_limit),
		cmocka_unit_test(open_connections_take_little_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
