/* SPDX-License-Identifier: MIT */
/* Writes HTTP/2 frames for the tests. */
#pragma once

#include "http_talk.h"
#include "proto/http2/frame.h"

#define PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
#define WHOLE (FRAME_END_HEADERS | FRAME_END_STREAM)

static inline void put_frame(struct buf *wire, u8 type, u8 flags, u32 stream, const void *payload,
			     size_t len)
{
	const u8 header[] = { len >> 16,    len >> 8,	  len,	       type,  flags,
			      stream >> 24, stream >> 16, stream >> 8, stream };

	buf_add(wire, header, sizeof(header));
	buf_add(wire, payload, len);
}
