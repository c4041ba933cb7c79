// SPDX-License-Identifier: MIT
/* Interns frames, within the limits on their number and size. A function's lines share its name. */
#include "stack/frame.h"

#include <stdio.h>

#include "util/escape.h"
#include "util/log.h"

#define TEXT_SIZE (FRAME_NAME_MAX + sizeof("…"))

struct function_key {
	enum frame_kind kind;
	char texts[2 * TEXT_SIZE]; /* the function and the file, each with its NUL */
};

struct place_key {
	const struct frame *merged;
	const char *file;
	u64 line;
};

static const struct frame other = { FRAME_UNKNOWN, 0, "[other]", "", "[other]", &other };

/* Copies @text into at most TEXT_SIZE bytes. Returns how many it took, with the NUL. */
static size_t copy_text(char *to, const char *text)
{
	size_t len = strnlen(text, FRAME_NAME_MAX + 1);

	if (len <= FRAME_NAME_MAX) {
		memcpy(to, text, len + 1);
		return len + 1;
	}
	len = utf8_whole(text, FRAME_NAME_MAX);
	memcpy(mempcpy(to, text, len), "…", sizeof("…"));
	return len + sizeof("…");
}

static const struct frame *get_function(struct frames *frames, enum frame_kind kind,
					const char *function, const char *file)
{
	struct function_key key;
	size_t file_at = copy_text(key.texts, function), name_size = 0;
	size_t size = sizeof(key.kind) + file_at + copy_text(key.texts + file_at, file);
	char joined[2 * TEXT_SIZE], name[TEXT_SIZE];
	struct frame *frame;
	const char *texts;

	key.kind = kind;
	frame = map_find(&frames->functions, &key, size);
	if (frame)
		return frame;
	if (*file && snprintf(joined, sizeof(joined), "%s %s", function, file) > 0)
		name_size = copy_text(name, joined);
	if (frames->functions.len < FRAMES_MAX && frames->bytes < FRAME_NAMES_BYTES)
		frame = map_add(&frames->functions, &key, size, sizeof(*frame) + name_size);
	if (!frame) {
		log_warn_once(
			"there are too many names of functions; further ones show as [other]");
		return &other;
	}
	frames->bytes += size + name_size;
	texts = (const char *)map_key(frame, NULL) + sizeof(key.kind);
	*frame = (struct frame){ kind, 0, texts, texts + file_at, texts, frame };
	if (name_size)
		frame->name = memcpy(frame + 1, name, name_size);
	return frame;
}

/* The set's own copy of @file, or NULL if there is no room for it. */
static const char *get_file(struct frames *frames, const char *file)
{
	char text[TEXT_SIZE];
	size_t size = copy_text(text, file);
	void *entry = map_find(&frames->files, text, size);

	if (!entry && frames->places.len < FRAME_PLACES_MAX && frames->bytes < FRAME_NAMES_BYTES) {
		entry = map_add(&frames->files, text, size, 0);
		frames->bytes += size;
	}
	return entry ? map_key(entry, NULL) : NULL;
}

static const struct frame *get_place(struct frames *frames, const struct place_key *key)
{
	struct frame *frame = map_find(&frames->places, key, sizeof(*key));

	if (frame)
		return frame;
	if (key->file && frames->places.len < FRAME_PLACES_MAX)
		frame = map_add(&frames->places, key, sizeof(*key), sizeof(*frame));
	if (!frame) {
		log_warn_once("there are too many source lines; further frames show none");
		return key->merged;
	}
	*frame = *key->merged;
	frame->file = key->file;
	frame->line = (u32)key->line;
	return frame;
}

const struct frame *frame_get_at(struct frames *frames, enum frame_kind kind, const char *function,
				 const char *file, u32 line)
{
	bool is_script = frame_kind_is_script(kind);
	const struct frame *merged = get_function(frames, kind, function, is_script ? file : "");

	if (merged == &other || (!line && (is_script || !*file)))
		return merged;
	file = is_script ? merged->file : get_file(frames, file);
	return get_place(frames, &(struct place_key){ merged, file, line });
}

void frame_mark_in_program(const struct frame *frame)
{
	if (frame->kind == FRAME_NATIVE)
		((struct frame *)frame->merged)->is_in_program = true;
}

void frame_describe(struct buf *out, const struct frame *frame)
{
	if (frame == frame->merged) {
		buf_puts(out, frame->name);
		return;
	}
	buf_printf(out, "%s %s", frame->function, frame->file);
	if (frame->line)
		buf_printf(out, ":%u", frame->line);
}

void frames_free(struct frames *frames)
{
	map_free(&frames->functions);
	map_free(&frames->places);
	map_free(&frames->files);
	frames->bytes = 0;
}
