// SPDX-License-Identifier: MIT
/* The framing of MySQL's packets. Most lie within one piece, and are not copied. */
#include "proto/mysql/packet.h"

/* Returns whether the header is complete. */
static bool read_header(struct packet_reader *reader, struct piece *piece)
{
	size_t len = min(piece->len, (u64)MYSQL_HEADER_SIZE - reader->header_len);

	memcpy(reader->header + reader->header_len, piece->data, len);
	reader->header_len += len;
	piece_advance(piece, len);
	return reader->header_len == MYSQL_HEADER_SIZE;
}

/* Takes up to @len bytes of payload, and returns how many. */
static size_t extend_head(struct packet_reader *reader, const char *data, size_t len)
{
	struct packet *packet = &reader->packet;
	size_t useful = min(len, reader->wanted - packet->head.len);

	if (!useful)
		return 0;
	if (data && len == packet->len && len < PACKET_PART_MAX) {
		packet->head = (struct slice){ data, useful };
		return useful;
	}
	if (data)
		buf_add(&reader->kept, data, useful);
	packet->head = slice_of(&reader->kept);
	if (data && !reader->kept.failed)
		return useful;
	/* The head must have no hole. */
	reader->wanted = packet->head.len;
	return 0;
}

/* Returns whether there is a tail to hand over. */
static bool read_payload(struct packet_reader *reader, struct piece *piece)
{
	size_t len = min(piece->len, (u64)reader->left);
	size_t in_head = extend_head(reader, piece->data, len);

	piece_advance(piece, in_head);
	reader->tail = (struct slice){ piece->data, len - in_head };
	piece_advance(piece, reader->tail.len);
	reader->left -= len;
	return reader->wants_tail && reader->tail.len;
}

enum packet_event packet_read(struct packet_reader *reader, struct piece *piece)
{
	struct packet *packet = &reader->packet;

	for (;;) {
		bool is_first_part = !packet->len;

		if (reader->header_len == MYSQL_HEADER_SIZE) {
			if (read_payload(reader, piece))
				return PACKET_TAIL;
			if (reader->left)
				return PACKET_NEEDS_MORE;
			if (mysql_length_at(reader->header) < PACKET_PART_MAX)
				return PACKET_ENDED;
			reader->header_len = 0;
		}
		if (piece->len && !piece->data)
			return PACKET_BROKEN;
		if (!piece->len || !read_header(reader, piece))
			return PACKET_NEEDS_MORE;
		if (!is_first_part && reader->header[3] != packet->next_sequence)
			return PACKET_BROKEN;
		reader->left = mysql_length_at(reader->header);
		packet->len += reader->left;
		packet->next_sequence = reader->header[3] + 1;
		if (is_first_part) {
			packet->sequence = reader->header[3];
			return PACKET_BEGAN;
		}
	}
}

void packet_reset(struct packet_reader *reader)
{
	if (reader->kept.data)
		buf_free(&reader->kept);
	*reader = (struct packet_reader){};
}

u64 fields_int(struct fields *fields, size_t size)
{
	u64 value = 0;

	for (size_t i = 0; size <= fields->rest.len && i < size; i++)
		value |= (u64)(u8)fields->rest.data[i] << 8 * i;
	fields_skip(fields, size);
	return value;
}

u64 fields_varint(struct fields *fields)
{
	u64 first = fields_int(fields, 1);

	if (first < 0xfb)
		return first;
	/* No number begins with these. */
	fields->is_short |= first == 0xfb || first == 0xff;
	return fields_int(fields, first == 0xfc ? 2 : first == 0xfd ? 3 : 8);
}
