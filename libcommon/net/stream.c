// SPDX-License-Identifier: MIT
/*
 * BPF hooks run after their operation. So if a thread is preempted just after a send, or Go writes
 * and reads in two goroutines, the record of an answer can come before that of its question. Such
 * an early record is held back here until the output that went before it has been delivered.
 */
#include "net/stream.h"

#include <sys/socket.h>

#include "report/totals.h"
#include "util/clock.h"

#define HELD_MAX (256 << 10)
#define SKIP_MAX (1U << 30) /* advice holds 32 bits of an offset */
#define SWEEP_PERIOD (500 * NS_PER_MS)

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
	return was_busy;
}

void streams_init(struct streams *streams, struct stream_reader reader, struct channel channel)
{
	*streams = (struct streams){ { sizeof(struct stream), STREAMS_MAX, release },
				     reader,
				     channel };
}

/*
 * The first bytes of a stream that was joined late may be from the middle of a message. Until they
 * have made sense, a protocol that comes earlier in the list may still claim it.
 */
static void choose_parser(const struct stream_reader *reader, struct stream *stream,
			  const struct piece *piece)
{
	const struct protocol *const *protocol = reader->protocols;

	if (stream->parser &&
	    (stream->join == JOIN_AT_START || stream->is_recognised || stream_is_busy(stream)))
		return;
	while (*protocol != stream->protocol && protocol[1] && !(*protocol)->claims(piece))
		protocol++;
	if (stream->parser && *protocol == stream->protocol)
		return;
	free_parser(stream);
	stream->protocol = *protocol;
	stream->parser = stream->protocol->open(reader->listener, stream, stream->join);
	totals.lost += !stream->parser;
}

static void feed(struct streams *streams, struct stream *stream, struct piece piece)
{
	stream->offsets[piece.direction] += piece.len;
	if (stream->is_spent || !piece.len)
		return;
	choose_parser(&streams->reader, stream, &piece);
	if (!stream->parser || !protocol_feed(&stream->protocol, &stream->parser, piece))
		stream->is_spent = true;
	if (stream->is_spent)
		free_parser(stream);
}

/* Feeds a gap, at an unknown time, for any bytes before @record that no record brought. */
static void catch_up(struct streams *streams, struct stream *stream,
		     const struct stream_record *record, enum direction direction)
{
	s64 missed = (s64)(record->offsets[direction] - stream->offsets[direction]);

	if (missed > 0)
		feed(streams, stream, (struct piece){ .direction = direction, .len = missed });
}

/* Tells the kernel which bytes the parser does not need. */
static void advise(struct streams *streams, const struct stream *stream, enum direction direction)
{
	volatile struct advice *advice = &streams->advice[stream->id % ADVICE_SLOTS];
	u64 skippable = stream->parser ? stream->protocol->skippable(stream->parser, direction) : 0;
	u32 until = stream->offsets[direction] + min(skippable, SKIP_MAX);

	if (stream->is_spent)
		advice->drop = stream->id;
	else if (skippable > PIECE_BYTES)
		advice->skip_until[direction] = (u64)stream->id << 32 | until;
}

static void feed_data(struct streams *streams, struct stream *stream,
		      const struct stream_record *record, u64 time)
{
	struct piece piece = { record->direction, (const char *)(record + 1), record->copied,
			       record->head.origin };

	piece.origin.time = time;
	feed(streams, stream, piece);
	piece.data = NULL;
	piece.len = record->skipped;
	feed(streams, stream, piece);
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

	catch_up(streams, stream, record, record->direction);
	catch_up(streams, stream, record, !record->direction);
	if (record->head.kind == STREAM_DATA)
		feed_data(streams, stream, record, time);
	/* TCP reports the end of its output by itself. A unix socket's close is noticed only later.
	 */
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

	/* If the record is not the next of the output, what is held overtook another that we
	 * missed. */
	if (first_held && record->head.kind == STREAM_DATA &&
	    record->offsets[DIR_OUT] == stream->offsets[DIR_OUT]) {
		/* Its own time is that of the thread's late return. */
		feed_data(streams, stream, record, record->entered);
		if ((s32)(first_held->written - record->written) <= 0)
			deliver_held(streams, stream);
	} else {
		catch_up(streams, stream, record, DIR_OUT);
		deliver_held(streams, stream);
		deliver(streams, stream, record);
	}
	if ((s32)(record->written - stream->written) > 0)
		stream->written = record->written;
}

/* A stream that had to be evicted begins again at its next data. */
static struct stream *find_or_add(struct streams *streams, const struct stream_record *record)
{
	struct stream *stream = pairs_find(&streams->table, &record->id, sizeof(record->id), 0);

	if (stream && record->head.kind == STREAM_OPEN)
		pairs_remove(&streams->table, stream, NULL);
	else if (stream || record->head.kind > STREAM_DATA)
		return stream;
	stream = pairs_add(&streams->table, &record->id, sizeof(record->id), 0, 0);
	if (stream)
		*stream = (struct stream){ streams->channel, .id = record->id, .join = record->join,
					   .offsets = { record->offsets[DIR_IN],
							record->offsets[DIR_OUT] },
					   .written = record->written };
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
		stream->is_unix = !stream->channel.tls && peer->family == AF_UNIX;
	} else if (record->direction == DIR_OUT) {
		take_output(streams, stream, record);
	} else if (!is_early(stream, record) || !hold(stream, record)) {
		deliver_held(streams, stream);
		deliver(streams, stream, record);
	}
	if (stream->is_closed)
		pairs_remove(&streams->table, stream, NULL);
}

void stream_close(struct streams *streams, struct stream *stream, bool ends_output)
{
	deliver_held(streams, stream);
	end_both(stream, ends_output, 0);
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
