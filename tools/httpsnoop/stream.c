// SPDX-License-Identifier: MIT
#include "stream.h"

#include "report/totals.h"

#define HELD_MAX (256 << 10)
#define SKIP_MAX (1U << 30) /* advice holds 32 bits of an offset */

struct held_record {
	size_t size; /* with this word, and padding to a multiple of it */
	char record[];
};

void *stream_add(struct connections *set, u32 id, const u64 offsets[2])
{
	struct stream *stream = connection_add(set, id);

	if (!stream) {
		totals.lost++;
		return NULL;
	}
	memcpy(stream->offsets, offsets, sizeof(stream->offsets));
	stream->id = id;
	return stream;
}

void stream_release(struct connection *connection)
{
	buf_free(&((struct stream *)connection)->held);
}

void stream_feed(struct stream *stream, const struct piece *piece)
{
	stream->offsets[piece->direction] += piece->len;
	connection_feed(&stream->connection, piece);
}

void stream_catch_up(struct stream *stream, const u64 offsets[2], enum direction direction)
{
	s64 missed = (s64)(offsets[direction] - stream->offsets[direction]);

	if (missed > 0)
		stream_feed(stream, &(struct piece){ .direction = direction, .len = missed });
}

void stream_advise(const struct stream *stream, enum direction direction, struct advice *table)
{
	volatile struct advice *advice = &table[stream->id % ADVICE_SLOTS];
	u64 skippable = connection_skippable(&stream->connection, direction);
	u32 until = stream->offsets[direction] + min(skippable, SKIP_MAX);

	if (stream->connection.spent)
		advice->drop = stream->id;
	else if (skippable > PIECE_BYTES)
		advice->skip_until[direction] = (u64)stream->id << 32 | until;
}

bool stream_hold(struct stream *stream, const void *record, size_t size)
{
	size_t padded = (sizeof(struct held_record) + size + 7) & ~7UL;
	struct held_record *held;

	if (stream->held.len > HELD_MAX || !buf_grow(&stream->held, padded))
		return false;
	held = (struct held_record *)(stream->held.data + stream->held.len);
	held->size = padded;
	memcpy(held->record, record, size);
	stream->held.len += padded;
	return true;
}

void stream_apply_held(struct stream *stream, void (*apply)(void *stream, const void *record))
{
	for (size_t at = 0; at < stream->held.len;) {
		const struct held_record *held = (const void *)(stream->held.data + at);

		apply(stream, held->record);
		at += held->size;
	}
	buf_free(&stream->held);
}
