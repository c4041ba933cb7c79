// SPDX-License-Identifier: MIT
/* Interns frames, within the limits on their number and size. */
#include "stack/frame.h"

#include <stdio.h>

#include "util/escape.h"
#include "util/log.h"

#define TEXT_SIZE (FRAME_NAME_MAX + sizeof("…"))

struct frame_key {
	enum frame_kind kind;
	u32 line;
	char texts[2 * TEXT_SIZE]; /* the function and the file, each with its NUL */
};

/* Joins two texts in at most TEXT_SIZE bytes. Returns how many it took, with the NUL. */
static size_t join(char *to, const char *first, const char *second)
{
	if (snprintf(to, FRAME_NAME_MAX + 1, "%s%s%s", first, *second ? " " : "", second) >
	    FRAME_NAME_MAX)
		memcpy(to + utf8_whole(to, FRAME_NAME_MAX), "…", sizeof("…"));
	return strlen(to) + 1;
}

const struct frame *frame_get_at(struct frames *frames, enum frame_kind kind, const char *function,
				 const char *file, u32 line)
{
	static const struct frame other = { FRAME_UNKNOWN, 0, "[other]", "", "[other]" };
	struct frame_key key = { kind, line };
	size_t file_at = join(key.texts, function, "");
	size_t size =
		offsetof(struct frame_key, texts) + file_at + join(key.texts + file_at, file, "");
	struct frame *frame = map_find(&frames->map, &key, size);
	const char *texts;
	char name[TEXT_SIZE];

	if (frame)
		return frame;
	if (frames->map.len < FRAMES_MAX && frames->bytes < FRAME_NAMES_BYTES)
		frame = map_add(&frames->map, &key, size,
				sizeof(*frame) + join(name, function, file));
	if (!frame) {
		log_warn_once(
			"there are too many names of functions; further ones show as [other]");
		return &other;
	}
	frames->bytes += size;
	texts = (const char *)map_key(frame, NULL) + offsetof(struct frame_key, texts);
	*frame = (struct frame){ kind, line, texts, texts + file_at };
	memcpy(frame->name, name, strlen(name) + 1);
	return frame;
}

void frames_free(struct frames *frames)
{
	map_free(&frames->map);
	frames->bytes = 0;
}
