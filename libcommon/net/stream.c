// SPDX-License-Identifier: MIT
/*
 * BPF hooks run after their operation. So if a thread is preempted just after a send, or Go writes
 * and reads in two goroutines, the record of an answer can come before that of its question. Such
 * an early record is held back here until the output that went before it has been delivered.
 * Output that the peer may refuse is held back too, until that is known or a sweep comes.
 */
#include "net/stream.h"

#include <assert.h>
#include <sys/socket.h>

#include "report/totals.h"
#include "util/clock.h"

#define HELD_MAX (256 << 10)
#define SKIP_MAX (1U << 30) /* advice holds 32 bits of an offset */
#define ARRIVALS_MAX 4096
#define SWEEP_PERIOD (500 * NS_PER_MS)

/* An unclaimed stream is dropped after this many turns, or bytes if seen from its start. */
#define UNCLAIMED_TURNS_MAX 32
#define UNCLAIMED_BYTES_MAX (1 << 20)

bool stream_is_busy(const struct stream *stream)
{
	return stream->parser && stream->protocol->busy(stream->parser);
}

static void free_parser(struct stream *stream)
{
	if (stream->parser)
		stream->protocol->free(stream->parser);
	stream->parser = NULL;
}

static u64 release(void *context __maybe_unused, void *entry)
{
	struct stream *stream = entry;
	bool was_busy = stream_is_busy(stream);

	free_parser(stream);
	buf_free(&stream->held);
	vec_free(&stream->arrivals);
	return was_busy;
}

void streams_init(struct streams *streams, struct stream_reader reader, struct channel channel)
{
	*streams = (struct streams){ { sizeof(struct stream), STREAMS_MAX, release },
				     reader,
				     .channel = channel };
}

void stream_reader_add(struct stream_reader *reader, const struct protocol *protocol,
		       enum speaks speaks, void *listener)
{
	assert(reader->count < READER_PROTOCOLS_MAX);
	reader->choices[reader->count++] = (struct protocol_choice){ protocol, listener };
	reader->speaks |= speaks;
}

/* The first protocol that claims @piece, among those before the stream's present one; or NULL. */
static const struct protocol_choice *find_claimant(const struct stream *stream,
						   const struct piece *piece)
{
	for (size_t i = 0; i < stream->reader->count; i++) {
		const struct protocol_choice *choice = &stream->reader->choices[i];

		if (choice->protocol == stream->protocol)
			break;
		if (!choice->protocol->claims || (piece->data && choice->protocol->claims(piece)))
			return choice;
	}
	return NULL;
}

/* For a stream's first piece, of which it may be known what it begins. */
static const struct protocol_choice *find_claimant_by_join(const struct stream *stream,
							   const struct piece *piece)
{
	bool is_answer = stream->join == JOIN_AT_ANSWER && piece->direction == DIR_OUT;
	bool is_start = stream->join == JOIN_AT_START;

	for (size_t i = 0; piece->data && i < stream->reader->count; i++) {
		const struct protocol_choice *choice = &stream->reader->choices[i];
		const struct protocol *protocol = choice->protocol;

		if ((is_answer && protocol->claims_answer && protocol->claims_answer(piece)) ||
		    (is_start && protocol->claims_start && protocol->claims_start(piece)))
			return choice;
	}
	return NULL;
}

static void open_parser(struct stream *stream, const struct protocol_choice *choice)
{
	free_parser(stream);
	stream->protocol = choice->protocol;
	stream->parser = choice->protocol->open(choice->listener, stream, stream->join);
	stream->is_spent = !stream->parser;
	totals.lost += !stream->parser;
}

/* A stream without a parser is offered at each turn, since a message is sure to begin there. */
static void offer(struct stream *stream, const struct piece *piece)
{
	bool is_turn = !stream->unclaimed_turns || piece->direction != stream->unclaimed_direction;
	const struct protocol_choice *choice = is_turn ? find_claimant(stream, piece) : NULL;

	if (!choice && !stream->unclaimed_turns)
		choice = find_claimant_by_join(stream, piece);
	if (choice) {
		stream->join = stream->unclaimed_turns ? JOIN_AT_TURN : stream->join;
		open_parser(stream, choice);
		return;
	}
	stream->unclaimed_turns += is_turn;
	stream->unclaimed_direction = piece->direction;
	stream->is_spent = stream->unclaimed_turns > UNCLAIMED_TURNS_MAX ||
			   (stream->join == JOIN_AT_START &&
			    stream->offsets[piece->direction] > UNCLAIMED_BYTES_MAX);
}

/*
 * The first bytes of a stream that was joined late may be from the middle of a message. Until they
 * have made sense, a protocol that comes earlier in the list may still claim it.
 */
static void reconsider(struct stream *stream, const struct piece *piece)
{
	const struct protocol_choice *choice;

	if (stream->join == JOIN_AT_START || stream->is_recognised || stream_is_busy(stream))
		return;
	choice = find_claimant(stream, piece);
	if (choice)
		open_parser(stream, choice);
}

static void note_passage(struct stream *stream, const struct piece *piece)
{
	struct passage *passage = &stream->latest[piece->direction];

	if (!piece->origin.time)
		return;
	if (passage->origin.time <= stream->latest[!piece->direction].origin.time)
		passage->turn_began_at = piece->origin.time;
	passage->origin = piece->origin;
	passage->since = piece->since;
	passage->task = piece->goroutine & TASK_FLAG ? piece->goroutine : 0;
}

static void feed(struct stream *stream, struct piece piece)
{
	stream->offsets[piece.direction] += piece.len;
	if (stream->is_spent || !piece.len)
		return;
	note_passage(stream, &piece);
	(stream->parser ? reconsider : offer)(stream, &piece);
	if (stream->parser && !protocol_feed(&stream->protocol, &stream->parser, piece))
		stream->is_spent = true;
	if (stream->is_spent)
		free_parser(stream);
}

/* Feeds a gap, at an unknown time, for any bytes before @record that no record brought. */
static void catch_up(struct stream *stream, const struct stream_record *record,
		     enum direction direction)
{
	s64 missed = (s64)(record->offsets[direction] - stream->offsets[direction]);

	if (missed > 0)
		feed(stream, (struct piece){ .direction = direction, .len = missed });
}

/* Tells the kernel which bytes the parser does not need. */
static void advise(struct streams *streams, const struct stream *stream, enum direction direction)
{
	volatile struct advice *advice = &streams->advice[stream->id % ADVICE_SLOTS];
	u64 skippable = stream->parser ? stream->protocol->skippable(stream->parser, direction) : 0;
	u32 until = stream->offsets[direction] + min(skippable, SKIP_MAX);

	if (stream->is_server && stream->reader->wants_stacks)
		advice->server = stream->id;
	if (stream->is_spent)
		advice->drop = stream->id;
	else if (skippable > PIECE_BYTES)
		advice->skip_until[direction] = (u64)stream->id << 32 | until;
}

/* The kernel sends them nearly in order, and may send one twice. */
static void add_arrival(struct stream *stream, const struct stream_record *record)
{
	const struct arrival arrival = { record->offsets[DIR_IN],
					 record->offsets[DIR_IN] + record->skipped, record->since };
	size_t at = stream->arrivals.len;

	if (at == ARRIVALS_MAX || vec_push(&stream->arrivals, arrival))
		return;
	for (; at && (s64)(stream->arrivals.items[at - 1].offset - arrival.offset) > 0; at--)
		stream->arrivals.items[at] = stream->arrivals.items[at - 1];
	stream->arrivals.items[at] = arrival;
}

/* Feeds input that arrived at several times as one piece for each. */
static void feed_by_arrival(struct stream *stream, struct piece rest)
{
	size_t done = 0;

	while (rest.len && done < stream->arrivals.len) {
		const struct arrival *next = &stream->arrivals.items[done];
		s64 before = (s64)(next->offset - stream->offsets[DIR_IN]);
		s64 left = (s64)(next->end - stream->offsets[DIR_IN]);
		struct piece piece = rest;

		if (left <= 0) {
			done++;
			continue;
		}
		piece.len = min(rest.len, (u64)(before > 0 ? before : left));
		piece.since = before > 0 ? rest.since : next->time;
		feed(stream, piece);
		piece_advance(&rest, piece.len);
	}
	feed(stream, rest);
	stream->arrivals.len -= done;
	memmove(stream->arrivals.items, stream->arrivals.items + done,
		stream->arrivals.len * sizeof(struct arrival));
}

static void feed_data(struct streams *streams, struct stream *stream,
		      const struct stream_record *record, u64 time)
{
	bool has_arrivals = record->direction == DIR_IN && stream->arrivals.len;
	struct piece piece = { record->direction, (const char *)(record + 1),
			       record->copied,	  record->head.origin,
			       record->since,	  record->goroutine };

	if (record->direction == DIR_OUT)
		stream->write_time = stream->channel.tls ? record->since ?: stream->write_time :
							   record->head.origin.time;
	piece.origin.time = time;
	stream->has_more_due = record->has_more_due;
	(has_arrivals ? feed_by_arrival : feed)(stream, piece);
	piece.data = NULL;
	piece.len = record->skipped;
	(has_arrivals ? feed_by_arrival : feed)(stream, piece);
	advise(streams, stream, record->direction);
}

static void end(struct stream *stream, enum direction direction, bool clean, u64 time)
{
	stream->ended_at = time;
	if (stream->parser)
		stream->protocol->end(stream->parser, direction, clean, time);
}

/* A socket lingers after its process has let go of it, so an earlier end counts instead. */
static void end_both(struct stream *stream, bool ends_output, u64 time)
{
	time = stream->ended_at ?: time;
	if (ends_output)
		end(stream, DIR_OUT, true, time);
	end(stream, DIR_IN, false, time);
	end(stream, DIR_OUT, false, time);
	stream->is_closed = true;
}

static void deliver(struct streams *streams, struct stream *stream,
		    const struct stream_record *record)
{
	u64 time = record->head.origin.time;

	catch_up(stream, record, record->direction);
	catch_up(stream, record, !record->direction);
	if (record->head.kind == STREAM_DATA)
		feed_data(streams, stream, record, time);
	/* TCP reports the end of its output itself. A unix socket's close is noticed later. */
	else if (record->head.kind == STREAM_CLOSE)
		end_both(stream, stream->is_unix || stream->channel.tls,
			 stream->is_unix ? 0 : time);
	else
		end(stream, record->direction, record->head.kind == STREAM_EOF, time);
}

static size_t held_size(const struct stream_record *record)
{
	return (sizeof(*record) + record->copied + 7) & ~7UL;
}

static void deliver_held(struct streams *streams, struct stream *stream)
{
	for (size_t at = 0; at < stream->held.len;) {
		const struct stream_record *record = (const void *)(stream->held.data + at);

		deliver(streams, stream, record);
		at += held_size(record);
	}
	buf_free(&stream->held);
	stream->is_unsure = false;
}

/*
 * Whether output had begun before this input, and has not been delivered. Holding the input back
 * costs a socket's output its time, so a socket does that only when its parser expects nothing.
 */
static bool is_early(const struct stream *stream, const struct stream_record *record)
{
	if (stream->channel.tls)
		return (s32)(record->written - stream->written) > 0;
	if (stream->held.len)
		return record->head.kind != STREAM_CLOSE;
	return (s32)(record->written - (u32)record->offsets[DIR_OUT]) > 0 &&
	       !stream_is_busy(stream);
}

static bool hold(struct stream *stream, const struct stream_record *record)
{
	if (stream->held.len > HELD_MAX || !buf_grow(&stream->held, held_size(record)))
		return false;
	if (!stream->held.len)
		stream->held_at = record->head.origin.time;
	memcpy(stream->held.data + stream->held.len, record, sizeof(*record) + record->copied);
	stream->held.len += held_size(record);
	return true;
}

static void take_output(struct streams *streams, struct stream *stream,
			const struct stream_record *record)
{
	const struct stream_record *first_held =
		stream->held.len ? (void *)stream->held.data : NULL;

	/* Unless this is the next output, what is held overtook a record that we missed. */
	if (first_held && record->head.kind == STREAM_DATA &&
	    record->offsets[DIR_OUT] == stream->offsets[DIR_OUT]) {
		bool is_last = (s32)(first_held->written - record->written) <= 0;

		/* Its own time is the thread's late return; a small write ends as it begins. */
		feed_data(streams, stream, record, is_last && !record->skipped ? record->since : 0);
		if (is_last)
			deliver_held(streams, stream);
	} else {
		catch_up(stream, record, DIR_OUT);
		deliver_held(streams, stream);
		deliver(streams, stream, record);
	}
	if ((s32)(record->written - stream->written) > 0)
		stream->written = record->written;
}

/* A stream that had to be evicted begins again at its next data, if that can be read. */
static struct stream *find_or_add(struct streams *streams, const struct stream_record *record)
{
	struct stream *stream = pairs_find(&streams->table, &record->id, sizeof(record->id), 0);
	bool is_encrypted = record->head.kind == STREAM_OPEN_ENCRYPTED;
	bool opens = is_encrypted || record->head.kind == STREAM_OPEN;

	if (stream && opens)
		pairs_remove(&streams->table, stream, NULL);
	else if (stream || !(opens || (record->head.kind == STREAM_DATA && record->copied)))
		return stream;
	stream = pairs_add(&streams->table, &record->id, sizeof(record->id), 0, 0);
	if (stream)
		*stream = (struct stream){
			streams->channel,
			.id = record->id,
			.join = record->join,
			.reader = is_encrypted ? &streams->encrypted : &streams->reader,
			.offsets = { record->offsets[DIR_IN], record->offsets[DIR_OUT] },
			.written = record->written
		};
	return stream;
}

void streams_take(struct streams *streams, const struct stream_record *record)
{
	const struct peer_address *peer = (const void *)(record + 1);
	struct stream *stream = find_or_add(streams, record);

	if (!stream)
		return;
	stream->active_at = record->head.origin.time;
	stream->missing_at = 0;
	stream->pid = (pid_t)record->head.origin.pid ?: stream->pid;
	if (record->head.kind < STREAM_DATA) {
		if (record->copied)
			channel_set_address(&stream->channel, peer);
		stream->is_unix =
			!stream->channel.tls && peer->family != AF_INET && peer->family != AF_INET6;
	} else if (record->head.kind == STREAM_ARRIVAL) {
		add_arrival(stream, record);
	} else if (record->head.kind == STREAM_UNSURE) {
		if (!stream->is_unsure)
			deliver_held(streams, stream);
		stream->is_unsure = true;
	} else if (record->head.kind == STREAM_REFUSED) {
		stream->is_refused = true;
		deliver_held(streams, stream);
	} else if (stream->is_unsure) {
		if (record->head.kind == STREAM_CLOSE || !hold(stream, record)) {
			deliver_held(streams, stream);
			deliver(streams, stream, record);
		}
	} else if (record->direction == DIR_OUT) {
		take_output(streams, stream, record);
	} else if (!is_early(stream, record) || !hold(stream, record)) {
		deliver_held(streams, stream);
		deliver(streams, stream, record);
	}
	if (stream->is_closed)
		pairs_remove(&streams->table, stream, NULL);
}

void stream_close(struct streams *streams, struct stream *stream, bool ends_output, u64 time)
{
	deliver_held(streams, stream);
	end_both(stream, ends_output, time);
	pairs_remove(&streams->table, stream, NULL);
}

bool streams_sweep(struct streams *streams, u64 horizon)
{
	if (horizon - streams->swept_at < SWEEP_PERIOD)
		return false;
	map_for_each(struct stream, stream, &streams->table.map) {
		if (stream->held_at + SWEEP_PERIOD <= horizon)
			deliver_held(streams, stream);
		if (stream->is_closed)
			pairs_remove(&streams->table, stream, NULL);
	}
	streams->swept_at = horizon;
	return true;
}

void streams_finish(struct streams *streams)
{
	map_for_each(struct stream, stream, &streams->table.map) {
		deliver_held(streams, stream);
		pairs_remove(&streams->table, stream, NULL);
	}
	pairs_forget(&streams->table, 0);
}
