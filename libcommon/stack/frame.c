// SPDX-License-Identifier: MIT
#include "stack/frame.h"

#include <stdarg.h>
#include <stdio.h>

#include "util/escape.h"
#include "util/log.h"
#include "util/map.h"

/* A frame is its own key. */
union named_frame {
	struct frame frame;
	struct {
		enum frame_kind kind;
		char name[FRAME_NAME_MAX + sizeof("…")];
	};
};

static struct map frames;
static size_t bytes;

const struct frame *frame_get(enum frame_kind kind, const char *format, ...)
{
	static const union named_frame other = { .kind = FRAME_UNKNOWN, .name = "[other]" };
	union named_frame wanted = { .kind = kind };
	va_list args;
	size_t size;
	void *entry;

	va_start(args, format);
	if (vsnprintf(wanted.name, FRAME_NAME_MAX + 1, format, args) > FRAME_NAME_MAX)
		memcpy(wanted.name + utf8_whole(wanted.name, FRAME_NAME_MAX), "…", sizeof("…"));
	va_end(args);
	size = sizeof(wanted.frame) + strlen(wanted.name);
	entry = map_find(&frames, &wanted, size);
	if (!entry && frames.len < FRAMES_MAX && bytes < FRAME_NAMES_BYTES) {
		entry = map_add(&frames, &wanted, size, 0);
		bytes += size;
	}
	if (entry)
		return map_key(entry, NULL);
	log_warn_once("there are too many names of functions; further ones show as [other]");
	return &other.frame;
}

void frames_free(void)
{
	map_free(&frames);
}
