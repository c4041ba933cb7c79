// SPDX-License-Identifier: MIT
/* Random conversations of interleaved streams, cut at random. A frame's time names its stream. */
#include <nghttp2/nghttp2.h>
#include <stdio.h>

#include "http2_wire.h"

#define ROUNDS 300
#define STREAMS 41

enum mishap {
	NONE,
	GAPS, /* a late start, and pieces that go missing */
	NOISE
};

struct known {
	char path[16];
	char status[4];
	u64 bytes[2];
	unsigned int step; /* head and body of the request, then of the response */
};

static struct known streams[STREAMS];
static nghttp2_hd_deflater *deflaters[2];
static struct talk talk;
static enum mishap mishap;
static unsigned int complete, named;
static u64 seed;

static u64 below(u64 limit)
{
	return next_random(&seed) % limit;
}

static void check(struct buf *out __maybe_unused, const struct exchange *exchange)
{
	const struct known *known;

	if (mishap == NOISE)
		return;
	known = &streams[exchange->operation.start / 2];
	if (exchange->url.len || mishap == NONE) {
		assert_int_equal(exchange->url.len, strlen(known->path));
		assert_memory_equal(exchange->url.data, known->path, exchange->url.len);
		named++;
	}
	if (exchange->status || mishap == NONE)
		assert_int_equal(exchange->status, strtoul(known->status, NULL, 10));
	for (int side = HTTP_REQUEST; side <= HTTP_RESPONSE; side++) {
		if (exchange->bytes[side] || mishap == NONE)
			assert_int_equal(exchange->bytes[side], known->bytes[side]);
	}
	complete += exchange->operation.outcome == OUTCOME_COMPLETE;
}

static void play(struct buf *wire, enum http_side side, u32 id)
{
	streams[id / 2].bytes[side] += wire->len;
	if (!below(4))
		put_frame(wire, FRAME_PING, 0, 0, "12345678", 8);
	if (mishap == NOISE && !below(8))
		wire->data[below(min(wire->len, (size_t)40))] = (char)below(256);
	for (size_t at = 0, len; at < wire->len; at += len) {
		u64 skippable = http2_protocol.skippable(talk.parser, talk_direction(&talk, side));
		bool is_gap = mishap == GAPS && !below(60);

		len = below(2) ? wire->len - at : 1 + below(min(wire->len - at, (size_t)20));
		is_gap |= len <= skippable && below(2);
		talk_say(&talk, side, is_gap ? NULL : wire->data + at, len, id);
	}
	buf_free(wire);
}

static nghttp2_nv field(const char *name, const char *value)
{
	return (nghttp2_nv){ (u8 *)name, (u8 *)value, strlen(name), strlen(value), 0 };
}

/* The deflater never indexes a path, so it is the status that puts the table to the test. */
static void put_head(struct buf *wire, enum http_side side, u32 id)
{
	const struct known *known = &streams[id / 2];
	const nghttp2_nv fields[] = { field(":method", "POST"), field(":path", known->path),
				      field(":status", known->status),
				      field("x-tag", known->path) };
	u8 payload[512] = { below(20) }, block[256];
	size_t len, first;

	if (!below(16))
		nghttp2_hd_deflate_change_table_size(deflaters[side], below(4096));
	len = nghttp2_hd_deflate_hd(deflaters[side], block, sizeof(block),
				    fields + (side == HTTP_REQUEST ? 0 : 2), 2);
	first = below(2) ? len : below(len);
	memcpy(payload + 6, block, first);
	put_frame(wire, FRAME_HEADERS,
		  FRAME_PADDED | FRAME_HAS_PRIORITY | (first == len ? FRAME_END_HEADERS : 0), id,
		  payload, 6 + first + payload[0]);
	if (first < len)
		put_frame(wire, FRAME_CONTINUATION, FRAME_END_HEADERS, id, block + first,
			  len - first);
}

static void step(size_t index)
{
	struct known *known = &streams[index];
	enum http_side side = known->step < 2 ? HTTP_REQUEST : HTTP_RESPONSE;
	bool is_last = below(2);
	struct buf wire = {};
	u32 id = 2 * index + 1;
	u8 body[300];

	array_for_each(byte, body)
		*byte = below(256);
	if (known->step % 2)
		put_frame(&wire, FRAME_DATA, is_last, id, body, below(sizeof(body)));
	else
		put_head(&wire, side, id);
	known->step += known->step % 2 == 0 || is_last;
	play(&wire, side, id);
}

static void converse(void)
{
	size_t opened = 0, oldest = 0;

	talk = (struct talk){ .protocol = &http2_protocol, .role = below(2), .describe = check };
	talk_open(&talk, mishap == GAPS ? JOIN_ANYWHERE : JOIN_AT_START);
	for (size_t i = 0; mishap != GAPS && i < strlen(PREFACE); i++)
		talk_say(&talk, HTTP_REQUEST, &PREFACE[i], 1, 0);
	array_for_each(deflater, deflaters)
		assert_int_equal(nghttp2_hd_deflate_new(deflater, 4096), 0);
	array_for_each(known, streams) {
		*known = (struct known){};
		snprintf(known->path, sizeof(known->path), "/p/%u", (unsigned int)below(9));
		snprintf(known->status, sizeof(known->status), "41%u", (unsigned int)below(9));
	}
	while (oldest < STREAMS) {
		size_t index = min(oldest + below(4), min(opened, (size_t)STREAMS - 1));

		opened += index == opened;
		if (streams[index].step < 4)
			step(index);
		oldest += streams[oldest].step == 4;
	}
	talk_free(&talk);
	array_for_each(deflater, deflaters)
		nghttp2_hd_deflate_del(*deflater);
}

static void run(enum mishap kind)
{
	mishap = kind;
	complete = named = 0;
	for (u64 round = 0; round < ROUNDS; round++) {
		seed = round;
		converse();
	}
}

TEST(cuts_change_nothing)
{
	run(NONE);
	assert_int_equal(complete, ROUNDS * STREAMS);
}

TEST(gaps_make_nothing_wrong)
{
	run(GAPS);
	assert_in_range(complete, ROUNDS * STREAMS / 4, ROUNDS * STREAMS - 1);
	assert_true(named >= complete);
}

TEST(noise_is_survived)
{
	run(NOISE);
	assert_true(talk.wanted);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cuts_change_nothing),
		cmocka_unit_test(gaps_make_nothing_wrong),
		cmocka_unit_test(noise_is_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
