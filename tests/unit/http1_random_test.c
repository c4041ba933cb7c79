// SPDX-License-Identifier: MIT
/* Conversations made at random, whose exchanges are therefore known, and cut at random. */
#include "http_talk.h"
#include "util/clock.h"

#define SEEDS 3000
#define EXCHANGES 12

/* What bodies are made of: whatever might fool a parser. */
static const char bait[] =
	"GET /fake HTTP/1.1\r\n\r\nHTTP/1.1 599 Fake\r\nContent-Length: 3\r\n\r\n"
	"0\r\n\r\n\0\xff";

struct stream {
	struct buf bytes;
	struct buf is_content; /* a flag for each byte */
	size_t said;
	u64 *times; /* when each byte was said */
};

struct known {
	const char *method;
	unsigned int status;
	size_t from[2], to[2]; /* by side */
};

struct conversation {
	u64 seed;
	u64 now;
	struct stream streams[2];
	struct known known[EXCHANGES];
	struct talk talk;
};

static size_t below(struct conversation *c, size_t limit)
{
	return next_random(&c->seed) % limit;
}

static void flag_new_bytes(struct stream *stream, bool is_content)
{
	struct buf *flags = &stream->is_content;

	buf_fill(flags, flags->len, is_content, stream->bytes.len - flags->len);
}

static void add_content(struct conversation *c, struct stream *stream, size_t len)
{
	size_t at = below(c, sizeof(bait));

	flag_new_bytes(stream, false);
	while (len--)
		buf_putc(&stream->bytes, bait[at++ % sizeof(bait)]);
	flag_new_bytes(stream, true);
}

static void add_fields(struct conversation *c, struct buf *out)
{
	for (size_t count = below(c, 3); count; count--) {
		buf_puts(out, "X-Filler: ");
		buf_fill(out, out->len, 'x', below(c, below(c, 20) ? 40 : 5000));
		buf_puts(out, below(c, 5) ? "\r\n" : "\n");
	}
}

/* The rest of a head, and the body unless it is only @announced. */
static void add_body(struct conversation *c, struct stream *stream, bool announced)
{
	struct buf *out = &stream->bytes;
	bool chunked = below(c, 2);
	size_t len = below(c, 4) ? below(c, 300) : 0;

	if (chunked)
		buf_puts(out, "Transfer-Encoding: chunked\r\n");
	else
		buf_printf(out, "content-length: %zu\r\n", len);
	add_fields(c, out);
	buf_puts(out, "\r\n");
	if (announced)
		return;
	if (!chunked) {
		add_content(c, stream, len);
		return;
	}
	for (; len; len = below(c, len)) {
		buf_printf(out, "%zx%s\r\n", len, below(c, 4) ? "" : ";a=b");
		add_content(c, stream, len);
		buf_puts(out, "\r\n");
	}
	buf_puts(out, "0\r\n");
	add_fields(c, out);
	buf_puts(out, "\r\n");
}

static void add_exchange(struct conversation *c, size_t index)
{
	static const char *const methods[] = { "GET", "HEAD", "POST", "PUT" };
	struct stream *requests = &c->streams[HTTP_REQUEST],
		      *responses = &c->streams[HTTP_RESPONSE];
	struct known *known = &c->known[index];

	known->method = methods[below(c, ARRAY_SIZE(methods))];
	known->status = below(c, 5) ? 400 + index : 204 + 100 * below(c, 2);
	known->from[HTTP_REQUEST] = requests->bytes.len;
	buf_printf(&requests->bytes, "%s /%zu HTTP/1.1\r\n", known->method, index);
	add_fields(c, &requests->bytes);
	if (known->method[0] == 'P')
		add_body(c, requests, false);
	else
		buf_puts(&requests->bytes, "\r\n");
	known->to[HTTP_REQUEST] = requests->bytes.len;

	known->from[HTTP_RESPONSE] = responses->bytes.len;
	while (!below(c, 6))
		buf_puts(&responses->bytes, "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n");
	buf_printf(&responses->bytes, "HTTP/1.1 %u Reason\r\n", known->status);
	add_body(c, responses, known->status < 400 || streq(known->method, "HEAD"));
	known->to[HTTP_RESPONSE] = responses->bytes.len;
}

static void compose(struct conversation *c, u64 seed, enum join join)
{
	*c = (struct conversation){ .seed = seed };
	for (size_t i = 0; i < EXCHANGES; i++)
		add_exchange(c, i);
	array_for_each(stream, c->streams) {
		flag_new_bytes(stream, false);
		stream->times = calloc(stream->bytes.len, sizeof(u64));
	}
	c->talk.role = below(c, 2);
	c->talk.describe = describe_fully;
	talk_open(&c->talk, join);
}

static void dispose(struct conversation *c)
{
	talk_free(&c->talk);
	array_for_each(stream, c->streams) {
		buf_free(&stream->bytes);
		buf_free(&stream->is_content);
		free(stream->times);
	}
}

/* Says one piece that ends at or before @limit. Content may become a gap; with @lose, anything. */
static void say_some(struct conversation *c, enum http_side side, size_t limit, bool lose)
{
	struct stream *stream = &c->streams[side];
	size_t at = stream->said, len = 1 + below(c, 1 << below(c, 12));

	len = min(len, limit - at);
	if (!len)
		return;
	if (!memchr(stream->is_content.data + at, false, len) && below(c, 2))
		lose = true;
	c->now++;
	talk_say(&c->talk, side, lose ? NULL : stream->bytes.data + at, len, c->now);
	while (len--)
		stream->times[stream->said++] = c->now;
}

static void describe_known(struct buf *out, const struct conversation *c, size_t index)
{
	const struct known *known = &c->known[index];
	const u64 *asked = c->streams[HTTP_REQUEST].times, *told = c->streams[HTTP_RESPONSE].times;

	buf_printf(out, "%s /%zu %u bytes %zu/%zu at %llu/%llu/%llu\n", known->method, index,
		   known->status, known->to[0] - known->from[0], known->to[1] - known->from[1],
		   asked[known->from[0]], told[known->from[1]], told[known->to[1] - 1]);
}

/* The client runs ahead as far as it likes; the server answers what it has had in full. */
static void play_pipelined(struct conversation *c)
{
	const struct stream *requests = &c->streams[HTTP_REQUEST];
	const struct stream *responses = &c->streams[HTTP_RESPONSE];
	size_t asked = 0;

	while (responses->said < responses->bytes.len) {
		while (asked < EXCHANGES && c->known[asked].to[HTTP_REQUEST] <= requests->said)
			asked++;
		if (asked && below(c, 2))
			say_some(c, HTTP_RESPONSE, c->known[asked - 1].to[HTTP_RESPONSE], false);
		else
			say_some(c, HTTP_REQUEST, requests->bytes.len, false);
	}
}

TEST(cuts_and_gaps_in_content_change_nothing)
{
	for (u64 seed = 0; seed < SEEDS; seed++) {
		struct conversation c;
		struct buf expected = {};

		compose(&c, seed, JOIN_AT_START);
		play_pipelined(&c);
		for (size_t i = 0; i < EXCHANGES; i++)
			describe_known(&expected, &c, i);
		assert_string_equal(buf_str(&c.talk.heard), buf_str(&expected));
		assert_int_equal(c.talk.listener.breaks + c.talk.listener.unpaired, 0);
		buf_free(&expected);
		dispose(&c);
	}
}

static struct conversation lossy;

/* Whatever is reported must be true; it may be less than the whole truth. */
static void verify(struct buf *out, const struct exchange *exchange)
{
	struct buf url = exchange->url;
	const struct known *known;
	char *end;
	size_t index = strtoul(buf_str(&url) + 1, &end, 10);

	assert_string_equal(end, "");
	assert_in_range(index, 0, EXCHANGES - 1);
	known = &lossy.known[index];
	assert_string_equal(exchange->method, known->method);
	if (exchange->status || exchange->operation.outcome == OUTCOME_COMPLETE)
		assert_int_equal(exchange->status, known->status);
	for (int side = 0; side < 2; side++) {
		if (exchange->bytes[side])
			assert_int_equal(exchange->bytes[side],
					 known->to[side] - known->from[side]);
	}
	describe_fully(out, exchange);
}

TEST(losses_invent_nothing_and_pass)
{
	for (u64 seed = 0; seed < SEEDS; seed++) {
		struct conversation *c = &lossy;
		struct buf expected = {};

		compose(c, seed, JOIN_AT_START);
		c->talk.describe = verify;
		for (size_t step = 0; step < 2 * EXCHANGES; step++) {
			enum http_side side = step % 2;
			size_t index = step / 2, limit = c->known[index].to[side];

			while (c->streams[side].said < limit)
				say_some(c, side, limit, index && index < 9 && !below(c, 12));
		}
		describe_known(&expected, c, 10);
		describe_known(&expected, c, 11);
		assert_true(ends_with(buf_str(&c->talk.heard), buf_str(&expected)));
		buf_free(&expected);
		dispose(c);
	}
}

TEST(damaged_bytes_leave_nothing_open)
{
	for (u64 seed = 0; seed < SEEDS; seed++) {
		struct conversation c;
		size_t lines = 0;

		compose(&c, seed, JOIN_AT_START);
		/* From the second exchange on, so that the role is settled. */
		for (int i = 0; i < 8; i++) {
			struct buf *bytes = &c.streams[i % 2].bytes;
			size_t from = c.known[1].from[i % 2];

			bytes->data[from + below(&c, bytes->len - from)] = "\r\0 :0f"[below(&c, 6)];
		}
		play_pipelined(&c);
		talk_end(&c.talk, HTTP_RESPONSE, true, c.now);
		assert_false(http1_protocol.busy(c.talk.parser));
		for (size_t i = 0; i < c.talk.heard.len; i++)
			lines += c.talk.heard.data[i] == '\n';
		assert_true(lines >= 1);
		dispose(&c);
	}
}

#define WINDOW_REQUESTS 200

/* A client that keeps several requests in flight, each of which gets a status of its own. */
struct window {
	struct talk talk;
	u64 seed, now;
	size_t asked, answered;
	size_t seen_from; /* pieces before this one are not shown to the parser */
	size_t lost_one;  /* this piece becomes a gap */
	size_t pieces;
	bool has_shown_pipelining;
	size_t right, unknown;
};

static struct window window;

static void judge(struct buf *out __maybe_unused, const struct exchange *exchange)
{
	struct buf url = exchange->url;
	size_t index = strtoul(buf_str(&url) + 1, NULL, 10);

	if (exchange->operation.outcome == OUTCOME_LOST) {
		window.unknown++;
		assert_int_equal(exchange->operation.end, 0);
		assert_int_equal(exchange->status, 0);
	} else if (exchange->status == 400 + index) {
		window.right++;
	} else {
		assert_true(exchange->joined_late);
		assert_false(window.has_shown_pipelining);
	}
}

static void say_batch(enum http_side side, size_t count)
{
	size_t *next = side == HTTP_REQUEST ? &window.asked : &window.answered;
	size_t piece = window.pieces++;
	struct buf bytes = {};

	for (size_t i = 0; i < count; i++, ++*next) {
		if (side == HTTP_REQUEST)
			buf_printf(&bytes, "GET /%zu HTTP/1.1\r\nHost: x\r\n\r\n", *next);
		else
			buf_printf(&bytes, "HTTP/1.1 %zu X\r\nContent-Length: 2\r\n\r\nok",
				   400 + *next);
	}
	window.now += NS_PER_MS;
	if (piece >= window.seen_from) {
		window.has_shown_pipelining |= count > 1 && piece != window.lost_one;
		talk_say(&window.talk, side, piece == window.lost_one ? NULL : bytes.data,
			 bytes.len, window.now);
	}
	buf_free(&bytes);
}

static void play_window(size_t last)
{
	while (window.answered < last) {
		size_t room = min(4 - (window.asked - window.answered), last - window.asked);

		if (room)
			say_batch(HTTP_REQUEST, 1 + next_random(&window.seed) % room);
		say_batch(HTTP_RESPONSE,
			  min(window.asked - window.answered, 1 + next_random(&window.seed) % 2));
	}
}

TEST(a_pipeline_that_was_joined_late_is_unknown_until_it_is_quiet)
{
	for (u64 seed = 0; seed < SEEDS; seed++) {
		size_t right;

		window = (struct window){ .seed = seed, .lost_one = ~0UL };
		*(seed % 2 ? &window.seen_from : &window.lost_one) =
			1 + next_random(&window.seed) % 40;
		window.talk = (struct talk){ .role = seed / 2 % 2, .describe = judge };
		talk_open(&window.talk, window.seen_from ? JOIN_ANYWHERE : JOIN_AT_START);
		play_window(WINDOW_REQUESTS);
		assert_true(window.unknown >= WINDOW_REQUESTS / 2);

		right = window.right;
		window.now += NS_PER_SEC;
		play_window(2 * WINDOW_REQUESTS);
		assert_int_equal(window.right - right, WINDOW_REQUESTS);
		talk_free(&window.talk);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cuts_and_gaps_in_content_change_nothing),
		cmocka_unit_test(losses_invent_nothing_and_pass),
		cmocka_unit_test(a_pipeline_that_was_joined_late_is_unknown_until_it_is_quiet),
		cmocka_unit_test(damaged_bytes_leave_nothing_open),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
