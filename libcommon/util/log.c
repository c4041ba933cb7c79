// SPDX-License-Identifier: MIT
/* Keeps the reason for the latest failure, and prints messages to stderr. */
#include "util/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/escape.h"

#define MESSAGE_MAX 2048
#define TAIL_KEPT 256

bool log_verbose;
static char reason[MESSAGE_MAX];
static u64 printed;

/* Formats a message. One that is too long loses its middle, since the remedy is at its end. */
static __printf(2, 0) void compose(char text[MESSAGE_MAX], const char *format, va_list args)
{
	const size_t tail_size = sizeof("…") + TAIL_KEPT;
	va_list again;
	char *whole;
	int len;

	va_copy(again, args);
	len = vsnprintf(text, MESSAGE_MAX, format, args);
	if (len >= MESSAGE_MAX && vasprintf(&whole, format, again) == len) {
		snprintf(text + MESSAGE_MAX - tail_size, tail_size, "…%s", whole + len - TAIL_KEPT);
		free(whole);
	}
	va_end(again);
}

void log_keep_reason(const char *format, ...)
{
	char text[MESSAGE_MAX]; /* the arguments may include the old reason */
	va_list args;

	va_start(args, format);
	compose(text, format, args);
	va_end(args);
	memcpy(reason, text, sizeof(reason));
}

const char *log_reason(void)
{
	return reason;
}

int log_failure(int err)
{
	log_warn("%s", reason[0] ? reason : strerror(-err));
	return err == -EUSAGE ? 2 : 1;
}

void log_print(bool with_name, const char *format, ...)
{
	char text[MESSAGE_MAX];
	struct buf line = {};
	va_list args;

	va_start(args, format);
	compose(text, format, args);
	va_end(args);
	if (with_name)
		buf_printf(&line, "%s: ", program_invocation_short_name);
	escape_text(&line, text, strlen(text));
	fprintf(stderr, "%s\n", line.failed ? "out of memory" : buf_str(&line));
	buf_free(&line);
	printed++;
}

u64 log_count(void)
{
	return printed;
}
