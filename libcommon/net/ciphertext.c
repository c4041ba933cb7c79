// SPDX-License-Identifier: MIT
/*
 * Matches clear text with the ciphertext that it came from, by size. Handshakes, alerts and session
 * tickets yield no clear text, and a record's overhead is known only roughly. So the match starts
 * afresh at each read of the socket, which a program makes once it has decrypted all that it has.
 * In doubt the later arrival is chosen, so that idle time never counts as waiting.
 */
#include "net/ciphertext.h"

#define SEGMENTS_MAX 1024
#define OLD_SEGMENTS_MAX 32 /* from earlier reads; enough for one TLS record in small packets */

/* A TLS 1.3 client ends its handshake with 58 to 80 bytes, which its first request may follow. */
#define FINISHED_BYTES 64

/* A record of up to this size is taken to arrive in one packet. */
#define SMALL_RECORD 1024

static void drop_segments(struct ciphertext *text, size_t count)
{
	if (!count)
		return;
	text->segments.len -= count;
	memmove(text->segments.items, text->segments.items + count,
		text->segments.len * sizeof(struct segment));
}

static bool is_new_server(const struct ciphertext *text)
{
	return text->is_new && text->first == DIR_IN;
}

/* Adds the time that @piece lay unread. Returns the total up to its arrival. */
static u64 add_wait(struct ciphertext *text, const struct piece *piece)
{
	u64 arrived = piece->since, now = piece->origin.time;

	if (!arrived || arrived > now)
		return text->wait;
	if (now > text->read_at)
		text->wait += now - max(arrived, text->read_at);
	return text->wait - min(text->wait, now - arrived);
}

static void add_input(struct ciphertext *text, const struct piece *piece, bool begins_turn)
{
	struct segment segment = { piece->len, piece->since, piece->origin.time,
				   add_wait(text, piece) };
	size_t count = text->segments.len;

	if (segment.read_at != text->read_at && count > OLD_SEGMENTS_MAX)
		drop_segments(text, count - OLD_SEGMENTS_MAX);
	if (begins_turn && text->turns == 3 && is_new_server(text) && !text->decrypted)
		segment.len -= min(segment.len, (u64)FINISHED_BYTES);
	text->read_at = segment.read_at;
	text->has_new_segments = true;
	if (text->segments.len == SEGMENTS_MAX) {
		text->segments.items[SEGMENTS_MAX - 1].len += segment.len;
		text->segments.items[SEGMENTS_MAX - 1].arrived = 0;
	} else if (vec_push(&text->segments, segment)) {
		text->segments.len = text->last_arrival = 0;
	}
}

void ciphertext_add(struct ciphertext *text, const struct piece *piece)
{
	bool begins_turn = !text->turns || piece->direction != text->latest;

	if (!text->turns) {
		text->first = piece->direction;
		text->first_at = piece->origin.time;
	}
	text->turns += begins_turn;
	text->latest = piece->direction;
	text->bytes[piece->direction] += piece->len;
	if (text->turns == 1)
		text->first_turn_bytes += piece->len;
	if (piece->direction == DIR_IN)
		add_input(text, piece, begins_turn);
}

void ciphertext_free(struct ciphertext *text)
{
	vec_free(&text->segments);
}

u64 ciphertext_pending(const struct ciphertext *text)
{
	u64 sum = 0;

	vec_for_each(segment, &text->segments)
		sum += segment->len;
	return sum;
}

/* Keeps the latest read's segments, and as many before them as @len bytes of clear text need. */
static void drop_old_segments(struct ciphertext *text, u64 len)
{
	size_t first = text->segments.len;
	u64 kept = 0;

	while (first && (kept < len || text->segments.items[first - 1].read_at == text->read_at))
		kept += text->segments.items[--first].len;
	drop_segments(text, first);
}

/* What is too short to hold the record is the rest of an earlier one. */
static void drop_remainders(struct ciphertext *text, u64 len)
{
	size_t first = 0;

	while (first + 1 < text->segments.len &&
	       text->segments.items[first].len < min(len, (u64)SMALL_RECORD) + TLS_OVERHEAD_MIN)
		first++;
	drop_segments(text, first);
}

static void consume(struct ciphertext *text, u64 len)
{
	size_t first = 0;

	for (; first < text->segments.len && text->segments.items[first].len <= len; first++)
		len -= text->segments.items[first].len;
	drop_segments(text, first);
	if (text->segments.len)
		text->segments.items[0].len -= len;
}

u64 ciphertext_decrypt(struct ciphertext *text, u64 len, bool ends_record)
{
	u64 arrived = text->last_arrival;

	if (text->has_new_segments)
		drop_old_segments(text, len);
	text->has_new_segments = false;
	drop_remainders(text, len);
	if (text->segments.len) {
		arrived = text->segments.items[0].arrived;
		text->last_arrival = text->segments.items[text->segments.len - 1].arrived;
		if (!text->decrypted && is_new_server(text))
			text->handshake_wait = text->segments.items[0].earlier_wait;
	}
	consume(text, len + (ends_record ? TLS_OVERHEAD_1_3 : 0));
	text->decrypted += len + (ends_record ? TLS_OVERHEAD_MIN : 0);
	return arrived;
}
