// SPDX-License-Identifier: MIT
/* TLS sessions on memory buffers, in orders of events that real programs give only by chance. */
#include "unit.h"

#include <stdio.h>

#include "net/tls_sessions.h"
#include "util/clock.h"

#define SOCKETS 4
#define OVERHEAD TLS_OVERHEAD_1_3

/* What the parser of a session has been given. A session's id is its place in @seen. */
static struct seen {
	const struct stream *stream;
	u64 bytes[2];
	u64 since, time; /* of the latest piece */
	u64 skippable;
	bool is_aborted;
} seen[SOCKETS + 1];

static struct session run;
static struct tls_sessions all;
static struct advice advice[ADVICE_SLOTS];
static struct stream sockets[SOCKETS];
static const struct protocol *socket_reader;
static u64 now, offsets[SOCKETS + 1][2];

static void *open_parser(void *listener __maybe_unused, void *owner, enum join join __maybe_unused)
{
	const struct stream *stream = owner;

	seen[stream->id].stream = stream;
	return &seen[stream->id];
}

static bool feed(void *parser, const struct piece *piece)
{
	struct seen *own = parser;

	own->bytes[piece->direction] += piece->len;
	own->since = piece->since;
	own->time = piece->origin.time;
	return true;
}

static void end(void *parser, enum direction direction, bool clean, u64 time __maybe_unused)
{
	((struct seen *)parser)->is_aborted |= direction == DIR_OUT && !clean;
}

static u64 skippable(const void *parser, enum direction direction __maybe_unused)
{
	return ((const struct seen *)parser)->skippable;
}

static bool busy(const void *parser)
{
	return ((const struct seen *)parser)->bytes[DIR_IN];
}

static void keep(void *parser __maybe_unused)
{
}

static int set_up(void **state __maybe_unused)
{
	static const struct protocol parser = { .open = open_parser,
						.feed = feed,
						.end = end,
						.skippable = skippable,
						.busy = busy,
						.free = keep };

	memset(&all, 0, sizeof(all));
	memset(seen, 0, sizeof(seen));
	memset(sockets, 0, sizeof(sockets));
	memset(offsets, 0, sizeof(offsets));
	now = NS_PER_SEC;
	tls_sessions_init(&all, &run, (struct stream_reader){ { { &parser } }, .count = 1 },
			  (struct channel){ .tls = true });
	all.streams.advice = advice;
	socket_reader = tls_sessions_socket_reader(&all).choices[0].protocol;
	return 0;
}

static void close_socket(int socket, bool clean)
{
	socket_reader->end(sockets[socket].parser, DIR_IN, clean, ++now);
	socket_reader->end(sockets[socket].parser, DIR_OUT, clean, now);
	socket_reader->free(sockets[socket].parser);
	sockets[socket].parser = NULL;
}

static int tear_down(void **state __maybe_unused)
{
	for (int i = 0; i < SOCKETS; i++) {
		if (sockets[i].parser)
			close_socket(i, true);
	}
	tls_sessions_finish(&all);
	return all.unsent.memory != 0;
}

static void open_socket(int socket, enum join join)
{
	snprintf(sockets[socket].channel.peer, PEER_SIZE, "peer%d", socket);
	sockets[socket].parser = socket_reader->open(&all, &sockets[socket], join);
}

/* Pieces of one read share its time, so the caller moves the clock. */
static void pass(int socket, enum direction direction, u64 len, u64 since)
{
	if (!sockets[socket].parser)
		open_socket(socket, JOIN_ANYWHERE);
	socket_reader->feed(sockets[socket].parser,
			    &(struct piece){ direction, NULL, len, { now, 1, 1 }, since });
}

static void send_event(u32 id, enum stream_event event)
{
	const struct tls_record record = { { .head.kind = event,
					     .offsets = { offsets[id][DIR_IN],
							  offsets[id][DIR_OUT] },
					     .id = id } };

	tls_sessions_take(&all, &record);
}

/* Without @len, a call that passes nothing. */
static void call(u32 id, enum direction direction, u64 len)
{
	static struct {
		struct tls_record head;
		char data[PIECE_BYTES];
	} record;
	u64 entered = ++now, left = len;

	if (!streams_find(&all.streams, id))
		send_event(id, STREAM_OPEN);
	now++;
	do {
		u16 copied = min(left, (u64)PIECE_BYTES);

		record.head = (struct tls_record){
			.stream = { .head = { { now, 1, 1 },
					      .kind = len ? STREAM_DATA : TLS_EMPTY_CALL },
				    .offsets = { offsets[id][DIR_IN], offsets[id][DIR_OUT] },
				    .since = direction == DIR_OUT && left == len ? entered : 0,
				    .id = id,
				    .copied = copied,
				    .direction = direction },
			.entered = entered,
			.call_len = left == len ? len : 0,
			.ends_call = left == copied,
		};
		tls_sessions_take(&all, &record.head);
		offsets[id][direction] += copied;
		left -= copied;
	} while (left);
	now++;
}

static void receive(int socket, u32 id, u64 len)
{
	pass(socket, DIR_IN, len + OVERHEAD, now - 10);
	call(id, DIR_IN, len);
}

TEST(records_of_one_read_keep_their_arrivals_and_the_first_gets_the_handshake)
{
	open_socket(0, JOIN_AT_START);
	pass(0, DIR_IN, 300, now - 5000);
	call(1, DIR_IN, 0);
	pass(0, DIR_OUT, 900, 0);
	now = 2 * NS_PER_SEC;
	pass(0, DIR_IN, 80 + 30 + OVERHEAD, now - 3000);
	pass(0, DIR_IN, 30 + OVERHEAD, now - 2000);
	pass(0, DIR_IN, 2 * (30 + OVERHEAD), now - 1000);
	for (int i = 0; i < 4; i++) {
		call(1, DIR_IN, 30);
		assert_int_equal(2 * NS_PER_SEC - seen[1].since,
				 ((u64[]){ 8000, 2000, 1000, 1000 })[i]);
	}
}

TEST(input_that_yields_no_clear_text_never_makes_idle_time_count)
{
	receive(0, 1, 100);
	pass(0, DIR_IN, 500, now);
	now += NS_PER_SEC;
	receive(0, 1, 100);
	assert_in_range(now - seen[1].since, 10, 20);
}

TEST(a_guess_is_not_shown_and_the_next_send_overrules_it)
{
	pass(0, DIR_IN, 400, now);
	call(1, DIR_IN, 100);
	assert_string_equal(seen[1].stream->channel.peer, "");
	call(1, DIR_OUT, 50);
	pass(1, DIR_OUT, 50 + OVERHEAD, 0);
	assert_string_equal(seen[1].stream->channel.peer, "peer1");
	assert_int_equal(seen[1].bytes[DIR_OUT], 50);
}

TEST(a_tie_is_undone_when_clear_text_exceeds_ciphertext)
{
	receive(0, 1, 100);
	assert_string_equal(seen[1].stream->channel.peer, "peer0");
	call(1, DIR_IN, 100);
	assert_string_equal(seen[1].stream->channel.peer, "");
	assert_int_equal(seen[1].since, 0);
	receive(1, 1, 100);
	assert_string_equal(seen[1].stream->channel.peer, "peer1");
}

TEST(output_without_a_socket_is_timed_by_its_write)
{
	call(1, DIR_OUT, 50);
	tls_sessions_tick(&all, now + NS_PER_SEC);
	assert_int_equal(seen[1].bytes[DIR_OUT], 50);
	assert_int_equal(seen[1].time, now - 1);
}

TEST(unsent_output_takes_bounded_memory_and_ends_with_its_last_send)
{
	const u64 size = 21000000, encrypted = size + tls_records_for(size) * OVERHEAD;

	receive(0, 1, 100);
	call(1, DIR_OUT, size);
	assert_in_range(all.unsent.memory, 1, UNSENT_SESSION_MAX);
	pass(0, DIR_OUT, encrypted - 20000, 0);
	assert_true(seen[1].bytes[DIR_OUT] < size);
	now += NS_PER_SEC;
	pass(0, DIR_OUT, 20000, 0);
	assert_int_equal(seen[1].bytes[DIR_OUT], size);
	assert_int_equal(seen[1].time, now);
}

TEST(an_abandoned_body_counts_what_was_sent)
{
	receive(0, 1, 100);
	seen[1].skippable = 21000000;
	call(1, DIR_OUT, 21000000);
	pass(0, DIR_OUT, 3000000, 0);
	receive(0, 1, 9);
	close_socket(0, true);
	tls_sessions_tick(&all, now + NS_PER_SEC);
	assert_int_equal(seen[1].bytes[DIR_OUT], 3000000);
	assert_true(seen[1].is_aborted);
}

TEST(no_order_of_events_yields_more_than_was_written)
{
	u64 seed = 1;

	for (int i = 0; i < 200000; i++) {
		u64 bits = next_random(&seed), len = (u64[]){ 0, 100, 122, 20000 }[bits >> 8 & 3];
		int socket = bits & 3, direction = bits >> 2 & 1, kind = (bits >> 16) % 64;
		u32 id = socket + 1;

		if (kind < 28) {
			call(id, direction, len);
		} else if (kind < 58) {
			pass(socket, direction, len + 1, now++);
		} else if (kind < 60 && sockets[socket].parser) {
			close_socket(socket, direction);
		} else if (kind == 60) {
			send_event(id, STREAM_CLOSE);
		} else {
			tls_sessions_tick(&all, now += 10 * NS_PER_MS);
		}
		assert_true(seen[id].bytes[DIR_OUT] <= offsets[id][DIR_OUT]);
		assert_true(all.unsent.memory <= (size_t)SOCKETS * UNSENT_SESSION_MAX);
	}
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(records_of_one_read_keep_their_arrivals_and_the_first_gets_the_handshake),
		CASE(input_that_yields_no_clear_text_never_makes_idle_time_count),
		CASE(a_guess_is_not_shown_and_the_next_send_overrules_it),
		CASE(a_tie_is_undone_when_clear_text_exceeds_ciphertext),
		CASE(output_without_a_socket_is_timed_by_its_write),
		CASE(unsent_output_takes_bounded_memory_and_ends_with_its_last_send),
		CASE(an_abandoned_body_counts_what_was_sent),
		CASE(no_order_of_events_yields_more_than_was_written),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
