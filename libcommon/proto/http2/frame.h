/* SPDX-License-Identifier: MIT */
/* Splits one direction of an HTTP/2 connection into frames, however its bytes are cut. */
#pragma once

#include "proto/http/listener.h"

#include "bpf/net/http2.h"

#define FRAME_BLOCK_MAX (128 << 10)

/* With the CONTINUATION frames that belong to it. */
struct frame {
	struct frame_header header;
	struct origin origin; /* of its first byte */
	u64 since;	      /* that of the piece with its first byte */
	u64 bytes;	      /* all that it took on the wire */
	u32 subject;	      /* the stream that a PUSH_PROMISE or GOAWAY names */
	struct buf block;     /* of header fields */
	bool cut;	      /* the block is longer than FRAME_BLOCK_MAX */
};

enum frame_sync {
	FRAME_SEEKING, /* for a piece that begins with a frame */
	FRAME_GUESSED, /* found one */
	FRAME_SURE,    /* has read from the start */
};

/* All zeroes is one that has joined late. */
struct frame_reader {
	struct frame frame;
	struct frame_header current; /* the frame's own, or a CONTINUATION's */
	enum frame_sync sync;
	u32 left; /* of the current payload */
	u8 header[FRAME_HEADER_SIZE];
	u8 header_len;
	u8 preface_len; /* how much of the client's preface has passed */
	bool continued; /* a CONTINUATION must come next */
	bool whole;
};

enum frame_event {
	FRAME_NEEDS_MORE, /* the piece is used up */
	FRAME_WHOLE,	  /* @reader->frame is valid until the next call */
	FRAME_LOST,	  /* the rest of the piece is of no use, and frames may have been missed */
};

/* Takes bytes from the front of @piece until there is something to tell. */
enum frame_event frame_read(struct frame_reader *reader, struct piece *piece);

/* How many of the next bytes are of no interest. */
u64 frame_skippable(const struct frame_reader *reader);

/* Whether @piece begins with the client's preface, or with frames that are hard to mistake. */
bool frame_begins(const struct piece *piece);

/* Frees what it holds, and leaves it seeking. */
void frame_reader_reset(struct frame_reader *reader);
