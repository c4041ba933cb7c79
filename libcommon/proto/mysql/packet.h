/* SPDX-License-Identifier: MIT */
/*
 * Cuts one direction of a MySQL connection into packets, and reads their fields. A payload of 16 MB
 * or more is sent in several parts, each with a header; here they count as one packet.
 */
#pragma once

#include "net/protocol.h"
#include "util/slice.h"

#include "bpf/net/mysql.h"

#define PACKET_PART_MAX 0xffffff

struct packet {
	struct slice head; /* the first bytes of the payload: as many as were wanted and seen */
	u64 len;	   /* of the payload */
	u8 sequence;	   /* of its first part */
	u8 next_sequence;  /* of the packet that is to follow */
};

/* All zeroes is a reader that stands before a packet. */
struct packet_reader {
	struct packet packet;
	struct slice tail; /* after PACKET_TAIL; its data is NULL for a gap */
	struct buf kept;   /* the head, when a packet comes in several pieces */
	u32 wanted;	   /* the most bytes to keep */
	u32 left;	   /* of this part's payload */
	u8 header[MYSQL_HEADER_SIZE];
	u8 header_len;
	bool wants_tail; /* the bytes after the head */
};

enum packet_event {
	PACKET_NEEDS_MORE, /* the piece is used up */
	PACKET_BEGAN,	   /* its sequence number is known; the caller sets what it wants */
	PACKET_TAIL,	   /* the head is complete, and @tail is the next bytes after it */
	PACKET_ENDED,	   /* @packet is valid until packet_reset(), which the caller must call */
	PACKET_BROKEN,	   /* a gap hid a header, or a part had the wrong number */
};

/* Takes bytes from the front of @piece, up to the next event. */
enum packet_event packet_read(struct packet_reader *reader, struct piece *piece);
void packet_reset(struct packet_reader *reader);

static inline bool packet_is_under_way(const struct packet_reader *reader)
{
	return reader->header_len || reader->packet.len;
}

static inline u64 packet_skippable(const struct packet_reader *reader)
{
	return reader->packet.head.len >= reader->wanted && !reader->wants_tail ? reader->left : 0;
}

/* Reads a payload from the front. Past its end, every field is 0 and @is_short is set. */
struct fields {
	struct slice rest;
	bool is_short;
};

static inline void fields_skip(struct fields *fields, u64 len)
{
	fields->is_short |= len > fields->rest.len;
	len = min(len, fields->rest.len);
	if (len)
		fields->rest = (struct slice){ fields->rest.data + len, fields->rest.len - len };
}

/* The first byte of the payload, or 0 if none was seen. */
static inline u8 packet_type(const struct packet *packet)
{
	return packet->head.len ? packet->head.data[0] : 0;
}

static inline bool packet_is_cut(const struct packet *packet)
{
	return packet->head.len < packet->len;
}

/* The fields that follow the first byte. */
static inline struct fields packet_fields(const struct packet *packet)
{
	struct fields fields = { packet->head };

	fields_skip(&fields, 1);
	return fields;
}

/* A little-endian integer of @size bytes. */
u64 fields_int(struct fields *fields, size_t size);

/* A length-encoded integer. */
u64 fields_varint(struct fields *fields);
