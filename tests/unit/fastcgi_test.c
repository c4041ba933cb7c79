// SPDX-License-Identifier: MIT
/* The FastCGI parser, on conversations that are split, have gaps or are joined late. */
#include "http_talk.h"

#include "bpf/net/fastcgi.h"
#include "proto/fastcgi/fastcgi.h"

#define PARAMS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define GET(url) PARAMS("REQUEST_METHOD", "GET", "REQUEST_URI", url)

static void put_record(struct buf *out, u8 type, u16 id, const char *data, size_t len)
{
	const u8 header[] = { 1, type, id >> 8, id, len >> 8, len, -len % 8, 0 };

	buf_add(out, header, sizeof(header));
	buf_add(out, data, len);
	buf_add(out, "\0\0\0\0\0\0\0", -len % 8);
}

static void put_length(struct buf *out, size_t len)
{
	const u8 bytes[] = { 0x80, len >> 16, len >> 8, len };

	buf_add(out, len < 128 ? bytes + 3 : bytes, len < 128 ? 1 : 4);
}

/* The parameters take two records, split inside the first name. */
static void put_request(struct buf *out, u16 id, const char *const *params, const char *body)
{
	struct buf pairs = {};

	for (; *params; params += 2) {
		put_length(&pairs, strlen(params[0]));
		put_length(&pairs, strlen(params[1]));
		buf_printf(&pairs, "%s%s", params[0], params[1]);
	}
	put_record(out, FASTCGI_BEGIN_REQUEST, id, "\0\1\1\0\0\0\0", 8);
	put_record(out, FASTCGI_PARAMS, id, pairs.data, 8);
	put_record(out, FASTCGI_PARAMS, id, pairs.data + 8, pairs.len - 8);
	put_record(out, FASTCGI_PARAMS, id, "", 0);
	if (*body)
		put_record(out, FASTCGI_STDIN, id, body, strlen(body));
	put_record(out, FASTCGI_STDIN, id, "", 0);
	buf_free(&pairs);
}

static void put_response(struct buf *out, u16 id, const char *text)
{
	put_record(out, FASTCGI_STDOUT, id, text, strlen(text));
	put_record(out, FASTCGI_END_REQUEST, id, "\0\0\0\0\0\0\0", 8);
}

/* Says @bytes in pieces of @size, and empties it. */
static void say(struct talk *talk, enum http_side side, struct buf *bytes, size_t size)
{
	for (size_t at = 0; at < bytes->len; at += size)
		talk_say(talk, side, bytes->data + at, min(size, bytes->len - at), 10 + side);
	buf_free(bytes);
}

static void request(struct talk *talk, u16 id, const char *const *params)
{
	struct buf bytes = {};

	put_request(&bytes, id, params, "");
	say(talk, HTTP_REQUEST, &bytes, bytes.len);
}

static void respond(struct talk *talk, u16 id, const char *text)
{
	struct buf bytes = {};

	put_response(&bytes, id, text);
	say(talk, HTTP_RESPONSE, &bytes, bytes.len);
}

static void begin(struct talk *talk, enum join join)
{
	talk->protocol = &fastcgi_protocol;
	talk->describe = talk->describe ?: describe_briefly;
	talk_open(talk, join);
}

static void finish(struct talk *talk, const char *expected, u64 breaks, u64 unpaired)
{
	assert_string_equal(buf_str(&talk->heard), expected);
	talk_free(talk);
	assert_int_equal(talk->listener.breaks, breaks);
	assert_int_equal(talk->listener.unpaired, unpaired);
}

static void describe_with_headers(struct buf *out, const struct exchange *exchange)
{
	describe_fully(out, exchange);
	for (size_t i = 0; i < 2 * (size_t)exchange->header_count; i++) {
		const struct http_header *header = exchange_header(exchange, i / 2, i % 2);

		if (header)
			buf_printf(out, " %c%.*s", "><"[i % 2], (int)header -> value.len,
				   header->value.data);
	}
}

TEST(pieces_of_any_size_give_the_same_request)
{
	static const char *names[] = { "x-id", "content-type" };

	for (size_t size = 1; size < 400; size++) {
		struct talk talk = { .listener.headers = { names, 2 },
				     .role = size % 2,
				     .describe = describe_with_headers };
		struct buf bytes = {};

		begin(&talk, JOIN_AT_START);
		put_request(&bytes, 258,
			    PARAMS("REQUEST_METHOD", "POST", "EMPTY", "", "REQUEST_URI", "/a?b",
				   "CONTENT_TYPE", "x/y", "HTTP_CONTENT_TYPE", "x/y", "HTTP_X_ID",
				   "7", "X_ID", "8"),
			    "hello");
		assert_int_equal(bytes.len, 168);
		say(&talk, HTTP_REQUEST, &bytes, size);
		put_record(&bytes, FASTCGI_STDERR, 258, "Status: 500\n\n", 13);
		put_record(&bytes, FASTCGI_STDOUT, 258, "X-Id: 9\nSta", 11);
		put_response(&bytes, 258, "tus: 404 Not Found\r\n\r\nX-Id: 1\n");
		say(&talk, HTTP_RESPONSE, &bytes, size);
		finish(&talk, "POST /a?b 404 bytes 160/104 at 10/11/11 >7 <9 >x/y\n", 0, 0);
	}
}

TEST(what_cgi_leaves_unsaid)
{
	struct talk talk = {};

	begin(&talk, JOIN_AT_START);
	request(&talk, 1,
		PARAMS("QUERY_STRING", "q", "PATH_INFO", "/b", "SCRIPT_NAME", "/a",
		       "REQUEST_METHOD", "GET"));
	respond(&talk, 1, "Content-type: x\r\n\r\n");
	request(&talk, 1, PARAMS("REQUEST_URI", "/old", "REQUEST_URI", "/new"));
	respond(&talk, 1, "Location: /\n\n");
	request(&talk, 1, GET("/bad"));
	respond(&talk, 1, "Status: 2000\n\n");
	request(&talk, 1, GET("/headless"));
	respond(&talk, 1, "hello\n\n");
	finish(&talk, "GET /a/b?q 200\n /new 302\nGET /bad 0\nGET /headless 0\n", 0, 0);
}

TEST(a_long_url_is_cut)
{
	struct buf url = {}, expected = {};
	struct talk talk = {};

	buf_printf(&url, "/%09000d", 0);
	buf_printf(&expected, "GET %.*s... 200\n", HTTP_URL_MAX, url.data);
	begin(&talk, JOIN_AT_START);
	request(&talk, 1, GET(buf_str(&url)));
	respond(&talk, 1, "\n");
	finish(&talk, buf_str(&expected), 0, 0);
	buf_free(&url);
	buf_free(&expected);
}

TEST(requests_interleave_and_can_be_aborted)
{
	struct talk talk = {};
	struct buf bytes = {};

	begin(&talk, JOIN_AT_START);
	request(&talk, 1, GET("/1"));
	request(&talk, 2, GET("/2"));
	request(&talk, 3, GET("/3"));
	request(&talk, 4, GET("/4"));
	put_record(&bytes, FASTCGI_ABORT_REQUEST, 1, "", 0);
	say(&talk, HTTP_REQUEST, &bytes, 8);
	talk_end(&talk, HTTP_REQUEST, true, 20);
	respond(&talk, 2, "Status: 202\n\n");
	respond(&talk, 1, "Status: 201\n\n");
	put_record(&bytes, FASTCGI_END_REQUEST, 4, "\0\0\0\0\2\0\0", 8);
	say(&talk, HTTP_RESPONSE, &bytes, 3);
	talk_end(&talk, HTTP_RESPONSE, true, 20);
	finish(&talk, "GET /2 202\nGET /1 201 aborted\nGET /4 0 aborted\nGET /3 0 aborted\n", 0, 0);
}

/* One byte is missed, at each place in turn. */
TEST(a_gap_gives_no_wrong_field_and_spares_the_next_request)
{
	size_t whole = 0;

	for (size_t gap = 1; gap < 88 + 48; gap++) {
		struct talk talk = {};
		struct buf sides[2] = {};
		const char *heard;

		begin(&talk, JOIN_AT_START);
		put_request(&sides[HTTP_REQUEST], 1, GET("/a"), "");
		put_response(&sides[HTTP_RESPONSE], 1, "Status: 404\n\nnot found");
		assert_int_equal(sides[0].len + sides[1].len, 88 + 48);
		for (size_t at = 0; at < 88 + 48; at++) {
			enum http_side side = at >= 88;

			talk_say(&talk, side, at == gap ? NULL : sides[side].data + at - 88 * side,
				 1, 1);
		}
		request(&talk, 1, GET("/b"));
		respond(&talk, 1, "\n");
		heard = buf_str(&talk.heard);
		whole += streq(heard, "GET /a 404\nGET /b 200\n");
		heard += starts_with(heard, "GET") && !starts_with(heard, "GET /b") ? 3 : 0;
		heard += starts_with(heard, " /a") ? 3 : *heard == ' ';
		heard += starts_with(heard, " 404") ? 4 : starts_with(heard, " 0") ? 2 : 0;
		heard += starts_with(heard, " lost") ? 5 : 0;
		assert_string_equal(heard + (*heard == '\n'), "GET /b 200\n");
		talk_free(&talk);
		buf_free(&sides[0]);
		buf_free(&sides[1]);
	}
	assert_true(whole > 30);
}

TEST(only_bodies_are_skippable)
{
	static const char output[] = "\1\6\0\1\xff\xf8\0\0Status: 200\n";
	struct talk talk = {};

	begin(&talk, JOIN_AT_START);
	request(&talk, 1, GET("/"));
	talk_say(&talk, HTTP_RESPONSE, output, sizeof(output) - 1, 1);
	assert_int_equal(fastcgi_protocol.skippable(talk.parser, DIR_OUT), 0);
	talk_say(&talk, HTTP_RESPONSE, "\n", 1, 1);
	assert_int_equal(fastcgi_protocol.skippable(talk.parser, DIR_OUT), 0xfff8 - 13);
	talk_say(&talk, HTTP_RESPONSE, NULL, 0xfff8 - 13, 1);
	respond(&talk, 1, "end");
	finish(&talk, "GET / 200\n", 0, 0);
}

TEST(joining_late)
{
	struct talk talk = {}, answered = {};
	struct buf bytes = {};

	begin(&talk, JOIN_ANYWHERE);
	talk_say(&talk, HTTP_REQUEST, "a body", 6, 1);
	request(&talk, 1, GET("/inside-the-body"));
	respond(&talk, 1, "Status: 500\n\n");
	put_record(&bytes, FASTCGI_STDIN, 1, "", 0);
	say(&talk, HTTP_REQUEST, &bytes, 8);
	request(&talk, 1, GET("/a"));
	respond(&talk, 1, "\n");
	finish(&talk, "GET /a 200\n", 0, 0);

	begin(&answered, JOIN_AT_ANSWER);
	respond(&answered, 1, "Status: 500\n\n");
	request(&answered, 1, GET("/a"));
	finish(&answered, "  500\n", 0, 1);
}

TEST(other_protocols_are_not_claimed)
{
	static const char others[][12] = { "GET / HTTP/1", "\0\0\0\4\0\0\0\0\0", "\1\0\0\0\16",
					   "\26\3\1\2\0\1\0\1\xfc", "\1\6\0\1\3abc\0de" };

	array_for_each(other, others)
		assert_false(fastcgi_protocol.claims(&(struct piece){ DIR_OUT, *other, 12 }));
	assert_true(fastcgi_protocol.claims(&(struct piece){ DIR_IN, "\1\1\0\1\0\10\0", 8 }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pieces_of_any_size_give_the_same_request),
		cmocka_unit_test(what_cgi_leaves_unsaid),
		cmocka_unit_test(a_long_url_is_cut),
		cmocka_unit_test(requests_interleave_and_can_be_aborted),
		cmocka_unit_test(a_gap_gives_no_wrong_field_and_spares_the_next_request),
		cmocka_unit_test(only_bodies_are_skippable),
		cmocka_unit_test(joining_late),
		cmocka_unit_test(other_protocols_are_not_claimed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
