// SPDX-License-Identifier: MIT
/* A queue of records of clear text. Each is passed on in the parts in which it is sent. */
#include "net/unsent.h"

#include "net/ciphertext.h"

struct unsent_part {
	struct unsent_part *next;
	struct stream_record record; /* what is left of it */
	u64 overhead; /* ciphertext that has to be sent before its last byte counts */
	size_t memory;
	const char *data;
	char bytes[];
};

void streams_take_apart(struct streams *streams, const struct stream_record *record,
			const void *data)
{
	static struct {
		struct stream_record record;
		char data[PIECE_BYTES];
	} whole;

	whole.record = *record;
	if (record->copied)
		memcpy(whole.data, data, min((size_t)record->copied, sizeof(whole.data)));
	streams_take(streams, &whole.record);
}

static u64 len_of(const struct stream_record *record)
{
	return (u64)record->copied + record->skipped;
}

static void drop_oldest(struct unsent_pool *pool, struct unsent *queue)
{
	struct unsent_part *part = queue->oldest;

	queue->oldest = part->next;
	if (!queue->oldest)
		queue->newest = NULL;
	queue->memory -= part->memory;
	pool->memory -= part->memory;
	free(part);
}

static void pass_oldest(struct unsent_pool *pool, struct unsent *queue)
{
	streams_take_apart(pool->streams, &queue->oldest->record, queue->oldest->data);
	drop_oldest(pool, queue);
}

/* Passes on the first @len bytes of @part, which has more. */
static void pass_front(struct unsent_pool *pool, struct unsent_part *part, u64 len, u64 time)
{
	struct stream_record front = part->record;

	front.head.origin.time = time;
	front.copied = min(len, (u64)front.copied);
	front.skipped = len - front.copied;
	streams_take_apart(pool->streams, &front, part->data);
	part->data += front.copied;
	part->record.copied -= front.copied;
	part->record.skipped -= front.skipped;
	part->record.offsets[DIR_OUT] += len;
	part->record.since = 0;
}

/* Whether the parser already knows that @record lies inside a body. */
static bool is_unneeded(const struct unsent_pool *pool, const struct stream_record *record)
{
	const struct stream *stream = streams_find(pool->streams, record->id);

	return stream && stream->parser &&
	       record->offsets[DIR_OUT] + len_of(record) - stream->offsets[DIR_OUT] <=
		       stream->protocol->skippable(stream->parser, DIR_OUT);
}

static bool extends(const struct unsent_part *part, const struct stream_record *gap)
{
	return part && !part->overhead && (u64)part->record.skipped + gap->skipped <= ~0U &&
	       part->record.offsets[DIR_OUT] + len_of(&part->record) == gap->offsets[DIR_OUT];
}

static bool append(struct unsent_pool *pool, struct unsent *queue,
		   const struct stream_record *record, const void *data)
{
	size_t memory = sizeof(struct unsent_part) + record->copied;
	struct unsent_part *part = malloc(memory);

	if (!part)
		return false;
	*part = (struct unsent_part){ .record = *record, .memory = memory, .data = part->bytes };
	memcpy(part->bytes, data, record->copied);
	*(queue->newest ? &queue->newest->next : &queue->oldest) = part;
	queue->newest = part;
	queue->memory += memory;
	pool->memory += memory;
	return true;
}

void unsent_add(struct unsent_pool *pool, struct unsent *queue, const struct tls_record *written)
{
	struct stream_record record = written->stream;

	if (written->call_len)
		queue->overhead = tls_records_for(written->call_len) * TLS_OVERHEAD_MIN;
	if (is_unneeded(pool, &record)) {
		record.skipped += record.copied;
		record.copied = 0;
	}
	if (!record.copied && extends(queue->newest, &record)) {
		queue->newest->record.skipped += record.skipped;
		queue->newest->record.written = record.written;
	} else if (!append(pool, queue, &record, written + 1)) {
		unsent_flush(pool, queue);
		streams_take_apart(pool->streams, &record, written + 1);
		return;
	}
	if (written->ends_call)
		queue->newest->overhead = queue->overhead;
	/* The newest part always stays, so that the end of the output keeps its true time. */
	while (queue->oldest != queue->newest &&
	       (queue->memory > UNSENT_SESSION_MAX || pool->memory > UNSENT_TOTAL_MAX)) {
		queue->debt += len_of(&queue->oldest->record) + queue->oldest->overhead;
		pass_oldest(pool, queue);
	}
}

/* Takes as much of @owed from @credit as that has. */
static void pay(u64 *owed, u64 *credit)
{
	u64 amount = min(*owed, *credit);

	*owed -= amount;
	*credit -= amount;
}

void unsent_release(struct unsent_pool *pool, struct unsent *queue, u64 len, u64 time)
{
	pay(&queue->debt, &len);
	while (queue->oldest && len) {
		struct unsent_part *part = queue->oldest;
		u64 size = len_of(&part->record), front = min(len, size - 1);

		if (len < size + part->overhead) {
			len -= front;
			pay(&part->overhead, &len);
			if (front)
				pass_front(pool, part, front, time);
			return;
		}
		len -= size + part->overhead;
		part->record.head.origin.time = time;
		pass_oldest(pool, queue);
	}
}

void unsent_flush(struct unsent_pool *pool, struct unsent *queue)
{
	while (queue->oldest)
		pass_oldest(pool, queue);
	queue->debt = 0;
}

void unsent_discard(struct unsent_pool *pool, struct unsent *queue)
{
	while (queue->oldest)
		drop_oldest(pool, queue);
	queue->debt = 0;
}
