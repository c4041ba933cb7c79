// SPDX-License-Identifier: MIT
/* Redraws by moving the cursor up over the last frame. */
#include "report/screen.h"

#include <stdint.h>
#include <unistd.h>

#include "report/output.h"

#define CURSOR_UP "\033[%zuA"
#define ERASE_BELOW "\r\033[J"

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

size_t screen_begin(struct screen *screen)
{
	struct buf *out = output_buf();
	struct winsize size;

	if (!screen_is_live())
		return SIZE_MAX;
	size = measure();
	/* Draw below the last frame if a warning followed it, or a resize may have wrapped it. */
	if (screen->height && screen->messages == log_count() && screen->size.ws_col == size.ws_col)
		buf_printf(out, CURSOR_UP, screen->height);
	buf_puts(out, ERASE_BELOW);
	screen->size = size;
	screen->start = out->len;
	screen->messages = log_count();
	return size.ws_row - 1;
}

/* The most columns that @byte of UTF-8 adds to a line. From U+1000 on, a character may take two. */
static size_t columns_of(u8 byte)
{
	return (byte & 0xc0) == 0x80 ? 0 : byte > 0xe0 ? 2 : 1;
}

void screen_end(struct screen *screen)
{
	struct buf *out = output_buf();
	size_t kept = screen->start, column = 0;

	if (!screen_is_live())
		return;
	screen->height = 0;
	for (size_t at = screen->start; at < out->len && screen->height + 1 < screen->size.ws_row;
	     at++) {
		char byte = out->data[at];

		column = byte == '\n' ? 0 : column + columns_of(byte);
		screen->height += byte == '\n';
		if (column <= screen->size.ws_col)
			out->data[kept++] = byte;
	}
	out->len = kept;
}
