/* SPDX-License-Identifier: MIT */
/* The header of an HTTP/2 frame (RFC 9113, 4.1), which both the kernel and user space look for. */
#pragma once

#include "bpf/include/shared.h"

#define FRAME_HEADER_SIZE 9
#define FRAME_USUAL_MAX 16384 /* of a payload, unless the peers agree on more */

enum frame_type {
	FRAME_DATA,
	FRAME_HEADERS,
	FRAME_PRIORITY,
	FRAME_RST_STREAM,
	FRAME_SETTINGS,
	FRAME_PUSH_PROMISE,
	FRAME_PING,
	FRAME_GOAWAY,
	FRAME_WINDOW_UPDATE,
	FRAME_CONTINUATION,
	FRAME_PRIORITY_UPDATE = 16, /* RFC 9218; the last that is registered */
};

enum frame_flag {
	FRAME_END_STREAM = 0x01,
	FRAME_END_HEADERS = 0x04,
	FRAME_PADDED = 0x08,
	FRAME_HAS_PRIORITY = 0x20,
	FRAME_FLAGS = 0x2d,
};

struct frame_header {
	__u32 len;
	__u32 stream;
	__u8 type;
	__u8 flags;
};

static inline __u32 frame_stream_at(const __u8 *bytes)
{
	return (bytes[0] & 0x7f) << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

static inline struct frame_header frame_header_at(const __u8 *bytes)
{
	return (struct frame_header){ .len = bytes[0] << 16 | bytes[1] << 8 | bytes[2],
				      .stream = frame_stream_at(bytes + 5),
				      .type = bytes[3],
				      .flags = bytes[4] };
}

/* Whether these bytes are the header of a frame with which a read or write often begins. */
static inline bool frame_is_typical(const __u8 *bytes)
{
	struct frame_header header = frame_header_at(bytes);

	if (header.len > FRAME_USUAL_MAX || header.flags & ~FRAME_FLAGS)
		return false;
	if (header.type == FRAME_HEADERS)
		return header.len && header.stream & 1 &&
		       (header.flags & FRAME_END_HEADERS || header.len == FRAME_USUAL_MAX);
	if (header.type == FRAME_SETTINGS)
		return !header.stream && header.flags <= 1 && header.len % 6 == 0;
	if (header.type == FRAME_PING)
		return !header.stream && header.flags <= 1 && header.len == 8;
	return header.type == FRAME_WINDOW_UPDATE && !header.flags && header.len == 4;
}
