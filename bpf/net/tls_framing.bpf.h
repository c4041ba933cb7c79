/* SPDX-License-Identifier: MIT */
/*
 * Finds the payloads in a large write of HTTP/2 frames or HTTP/1 chunks, so that only the framing
 * has to be copied. A TLS library takes a whole response in one call, which can be larger than the
 * ring, and user space cannot advise on bytes that it has yet to see.
 *
 * A wrong guess makes a gap, which the parser either does not need or reports as lost.
 */
#pragma once

#include "bpf/include/site.bpf.h"
#include "bpf/net/http2.h"

#define CHUNK_DIGITS_MAX 8
#define HEAD_SEARCH_BYTES 4096
#define CRLF ('\r' | '\n' << 8)

enum framing {
	FRAMING_NONE,
	FRAMING_HTTP2,
	FRAMING_CHUNKS,
};

/* A frame or a chunk: bytes that the parser needs, and then a payload that it does not. */
struct unit {
	__u32 needed;
	__u32 payload;
};

__verified_once int read_frame(__u64 at, struct unit *unit)
{
	__u8 bytes[FRAME_HEADER_SIZE];
	struct frame_header header;

	if (!unit || user_read(bytes, sizeof(bytes), at))
		return false;
	header = frame_header_at(bytes);
	if (header.type > FRAME_CONTINUATION || header.flags & ~FRAME_FLAGS ||
	    header.len > FRAME_USUAL_MAX || (header.type == FRAME_DATA && !header.stream))
		return false;
	unit->payload = header.type == FRAME_DATA ? header.len : 0;
	unit->needed = FRAME_HEADER_SIZE + header.len - unit->payload;
	return true;
}

/* Global, so that the verifier does not walk each combination of digits. -1 for other bytes. */
__verified_once int hex_digit(__u8 c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	c |= 'a' - 'A';
	return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

static __always_inline bool is_line_end(__u64 at)
{
	__u16 bytes;

	return !user_read(&bytes, sizeof(bytes), at) && bytes == CRLF;
}

/* The line end that closes a chunk counts as the beginning of the next. */
__verified_once int read_chunk(__u64 at, struct unit *unit)
{
	__u32 line = is_line_end(at) ? 2 : 0, digits = 0, size = 0;
	__u8 text[CHUNK_DIGITS_MAX];

	if (!unit || user_read(text, sizeof(text), at + line))
		return false;
	for (; digits < CHUNK_DIGITS_MAX; digits++) {
		int digit = hex_digit(text[digits]);

		if (digit < 0)
			break;
		size = size << 4 | digit;
	}
	unit->needed = line + digits + 2;
	unit->payload = size;
	return size && is_line_end(at + line + digits) && is_line_end(at + unit->needed + size);
}

static __always_inline bool read_unit(enum framing framing, __u64 at, struct unit *unit)
{
	return framing == FRAMING_HTTP2 ? read_frame(at, unit) : read_chunk(at, unit);
}

struct head_search {
	const __u8 *text;
	__u32 len; /* of the head, once its end is found */
};

static long look_for_empty_line(__u32 step, struct head_search *search)
{
	const __u8 *text = search->text;
	__u64 at = step;

	if (!is_at_most(&at, HEAD_SEARCH_BYTES - 4))
		return 1;
	if (text[at] != '\r' || text[at + 1] != '\n' || text[at + 2] != '\r' ||
	    text[at + 3] != '\n')
		return 0;
	search->len = at + 4;
	return 1;
}

/*
 * Sets @first to the address of the first unit in @buffer, which may follow an HTTP/1 head. Both
 * @buffer and @room have at least HEAD_SEARCH_BYTES.
 */
static __always_inline enum framing find_framing(__u64 buffer, void *room, __u64 *first)
{
	struct head_search search = { room };
	struct unit unit = {};

	*first = buffer;
	if (read_frame(buffer, &unit))
		return FRAMING_HTTP2;
	if (read_chunk(buffer, &unit))
		return FRAMING_CHUNKS;
	if (user_read(room, HEAD_SEARCH_BYTES, buffer))
		return FRAMING_NONE;
	bpf_loop(HEAD_SEARCH_BYTES, look_for_empty_line, &search, 0);
	*first += search.len;
	return search.len ? FRAMING_CHUNKS : FRAMING_NONE;
}
