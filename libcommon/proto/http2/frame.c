// SPDX-License-Identifier: MIT
/* Reads frames, and finds their boundaries again after a gap or a late join. */
#include "proto/http2/frame.h"

#define STREAM_ID_SIZE 4
#define PRIORITY_SIZE 5

static const char preface[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

#define PREFACE_SIZE (sizeof(preface) - 1)

/* RFC 9113, 6. Frames of unknown types must be ignored. */
static bool is_valid(struct frame_header header)
{
	switch (header.type) {
	case FRAME_DATA:
	case FRAME_HEADERS:
	case FRAME_PUSH_PROMISE:
	case FRAME_CONTINUATION:
		return header.stream;
	case FRAME_PRIORITY:
		return header.stream && header.len == PRIORITY_SIZE;
	case FRAME_RST_STREAM:
		return header.stream && header.len == 4;
	case FRAME_SETTINGS:
		return !header.stream && header.len % 6 == 0;
	case FRAME_PING:
		return !header.stream && header.len == 8;
	case FRAME_GOAWAY:
		return !header.stream && header.len >= 8;
	case FRAME_WINDOW_UPDATE:
		return header.len == 4;
	default:
		return true;
	}
}

/* The stricter test of a frame, for when its position is only a guess. */
static bool is_usual(struct frame_header header)
{
	return is_valid(header) && header.type <= FRAME_PRIORITY_UPDATE &&
	       !(header.flags & ~FRAME_FLAGS) &&
	       (header.len <= FRAME_BLOCK_MAX || header.type == FRAME_DATA);
}

static bool begins_with_preface(const struct piece *piece)
{
	return piece->data && piece->len >= strlen("PRI") &&
	       memcmp(piece->data, preface, min(piece->len, PREFACE_SIZE)) == 0;
}

/* Each length must lead to another usual frame, for as far as the piece goes. */
static bool begins_with_frames(const struct piece *piece)
{
	const u8 *bytes = (const u8 *)piece->data;

	if (!bytes || piece->len < FRAME_HEADER_SIZE ||
	    frame_header_at(bytes).len > FRAME_USUAL_MAX)
		return false;
	for (u64 at = 0; at + FRAME_HEADER_SIZE <= piece->len;) {
		struct frame_header header = frame_header_at(bytes + at);

		if (!is_usual(header) || (!at && header.type >= FRAME_CONTINUATION))
			return false;
		at += FRAME_HEADER_SIZE + header.len;
	}
	return true;
}

bool frame_begins(const struct piece *piece)
{
	return begins_with_preface(piece) ||
	       (begins_with_frames(piece) && frame_is_typical((const u8 *)piece->data));
}

void frame_reader_reset(struct frame_reader *reader)
{
	buf_free(&reader->frame.block);
	*reader = (struct frame_reader){};
}

static bool has_block(struct frame_header header)
{
	return header.type == FRAME_HEADERS || header.type == FRAME_PUSH_PROMISE ||
	       header.type == FRAME_CONTINUATION;
}

static bool is_kept(struct frame_header header)
{
	return has_block(header) || header.type == FRAME_GOAWAY;
}

static bool seek(struct frame_reader *reader, const struct piece *piece)
{
	if (begins_with_preface(piece)) {
		reader->sync = FRAME_SURE;
	} else if (begins_with_frames(piece)) {
		reader->sync = FRAME_GUESSED;
		reader->preface_len = PREFACE_SIZE;
	}
	return reader->sync != FRAME_SEEKING;
}

/* Only a client sends the preface. A server's SETTINGS frame cannot be mistaken for it. */
static bool take_preface(struct frame_reader *reader, struct piece *piece)
{
	u64 len = min(piece->len, PREFACE_SIZE - reader->preface_len);

	if (!piece->data)
		return false;
	if (!reader->preface_len && piece->data[0] != preface[0]) {
		reader->preface_len = PREFACE_SIZE;
		return true;
	}
	if (memcmp(piece->data, preface + reader->preface_len, len) != 0)
		return false;
	reader->preface_len += len;
	piece_advance(piece, len);
	return true;
}

static bool begin_payload(struct frame_reader *reader)
{
	struct frame_header header = frame_header_at(reader->header);
	struct frame *frame = &reader->frame;

	if (!(reader->sync == FRAME_SURE ? is_valid : is_usual)(header) ||
	    reader->continued != (header.type == FRAME_CONTINUATION) ||
	    (reader->continued && header.stream != frame->header.stream))
		return false;
	if (!reader->continued)
		frame->header = header;
	frame->bytes += FRAME_HEADER_SIZE + header.len;
	reader->current = header;
	reader->left = header.len;
	return true;
}

static bool take_header(struct frame_reader *reader, struct piece *piece)
{
	u64 len = min(piece->len, (u64)FRAME_HEADER_SIZE - reader->header_len);

	if (!piece->data)
		return false;
	if (!reader->header_len && !reader->continued) {
		reader->frame.origin = piece->origin;
		reader->frame.since = piece->since;
	}
	memcpy(reader->header + reader->header_len, piece->data, len);
	reader->header_len += len;
	piece_advance(piece, len);
	return reader->header_len < FRAME_HEADER_SIZE || begin_payload(reader);
}

static bool take_payload(struct frame_reader *reader, struct piece *piece)
{
	struct frame *frame = &reader->frame;
	u64 len = min(piece->len, (u64)reader->left), room = FRAME_BLOCK_MAX - frame->block.len;

	if (piece->len == PIECE_LEN_UNKNOWN)
		return false;
	if (is_kept(reader->current) && !frame->cut) {
		if (!piece->data)
			return false;
		buf_add(&frame->block, piece->data, min(len, room));
		frame->cut = len > room;
	}
	reader->left -= len;
	piece_advance(piece, len);
	return !frame->block.failed;
}

/* Leaves only the header block of the payload. */
static bool unwrap(struct frame *frame)
{
	struct frame_header header = frame->header;
	const u8 *payload = (const u8 *)frame->block.data;
	bool is_padded = has_block(header) && header.flags & FRAME_PADDED;
	size_t padding = is_padded && header.len ? payload[0] : 0, front = is_padded;

	if (header.type != FRAME_HEADERS)
		front += STREAM_ID_SIZE;
	else if (header.flags & FRAME_HAS_PRIORITY)
		front += PRIORITY_SIZE;
	if (front + padding > header.len)
		return false;
	if (header.type != FRAME_HEADERS)
		frame->subject = frame_stream_at(payload + is_padded);
	frame->block.len = min(frame->block.len, header.len - padding);
	if (front)
		buf_drop(&frame->block, front);
	return true;
}

static bool end_payload(struct frame_reader *reader)
{
	struct frame_header header = reader->current;

	if (is_kept(header) && !reader->continued && !unwrap(&reader->frame))
		return false;
	reader->header_len = 0;
	reader->continued = has_block(header) && !(header.flags & FRAME_END_HEADERS);
	reader->whole = !reader->continued;
	return true;
}

static bool take(struct frame_reader *reader, struct piece *piece)
{
	if (reader->sync == FRAME_SEEKING)
		return seek(reader, piece);
	if (reader->preface_len < PREFACE_SIZE)
		return take_preface(reader, piece);
	if (!(reader->left ? take_payload : take_header)(reader, piece))
		return false;
	return reader->header_len < FRAME_HEADER_SIZE || reader->left || end_payload(reader);
}

enum frame_event frame_read(struct frame_reader *reader, struct piece *piece)
{
	if (reader->whole) {
		buf_free(&reader->frame.block);
		reader->frame = (struct frame){};
		reader->whole = false;
	}
	while (piece->len && !reader->whole) {
		if (!take(reader, piece)) {
			frame_reader_reset(reader);
			return FRAME_LOST;
		}
	}
	return reader->whole ? FRAME_WHOLE : FRAME_NEEDS_MORE;
}

u64 frame_skippable(const struct frame_reader *reader)
{
	return is_kept(reader->current) ? 0 : reader->left;
}
