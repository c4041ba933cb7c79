// SPDX-License-Identifier: MIT
#include "screen.h"

#include <stdint.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "report/output.h"

#define CURSOR_UP "\033[%zuA"
#define ERASE_BELOW "\r\033[J"

static struct {
	struct winsize size;
	size_t start; /* in the output's buffer */
	size_t height;
	u64 messages;
} frame;

bool screen_is_live(void)
{
	return !output.json && isatty(output_fd()) && !streq(getenv("TERM") ?: "dumb", "dumb");
}

static struct winsize measure(void)
{
	struct winsize size;

	if (ioctl(output_fd(), TIOCGWINSZ, &size) || !size.ws_row || !size.ws_col)
		return (struct winsize){ .ws_row = 24, .ws_col = 80 };
	return size;
}

size_t screen_begin(void)
{
	struct buf *out = output_buf();
	struct winsize size;

	if (!screen_is_live())
		return SIZE_MAX;
	size = measure();
	/* A warning must stay, and a new width may have wrapped the old lines: then go on below. */
	if (frame.height && frame.messages == log_count() && frame.size.ws_col == size.ws_col)
		buf_printf(out, CURSOR_UP, frame.height);
	buf_puts(out, ERASE_BELOW);
	frame.size = size;
	frame.start = out->len;
	frame.messages = log_count();
	return size.ws_row - 1;
}

/* What @byte adds to a line of UTF-8 at most: from U+1000 on, a character may be a wide one. */
static size_t columns_of(u8 byte)
{
	return (byte & 0xc0) == 0x80 ? 0 : byte > 0xe0 ? 2 : 1;
}

void screen_end(void)
{
	struct buf *out = output_buf();
	size_t kept = frame.start, column = 0;

	if (!screen_is_live())
		return;
	frame.height = 0;
	for (size_t at = frame.start; at < out->len && frame.height + 1 < frame.size.ws_row; at++) {
		char byte = out->data[at];

		column = byte == '\n' ? 0 : column + columns_of(byte);
		frame.height += byte == '\n';
		if (column <= frame.size.ws_col)
			out->data[kept++] = byte;
	}
	out->len = kept;
}
