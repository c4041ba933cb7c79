// SPDX-License-Identifier: MIT
/* Finds the line ends in a script's source. V8 makes its own table of them only on demand. */
#include "runtime/v8/lines.h"

#include "runtime/v8/text.h"

#define SOURCE_CHARACTERS_MAX (64 << 20)
#define SOURCE_LINES_MAX 1000000 /* of one script, and of all that are cached for a process */
#define SCRIPT_COST 32		 /* the size of a cache entry, counted as lines */
#define CHUNK 8192

struct lines {
	u64 source; /* the string for which they are valid */
	u32 length; /* of that; 0 if it is over a limit */
	s32 first;  /* the number of the first line */
	u32 count;
	u32 starts[]; /* of each line after the first */
};

static bool ends_line(u32 code, u32 next)
{
	return code == '\n' || (code == '\r' && next != '\n') || code == 0x2028 || code == 0x2029;
}

/* Stops once it has more than SOURCE_LINES_MAX. */
static bool find_starts(const struct v8_heap *heap, const struct v8_text *text, struct buf *starts)
{
	u32 previous = 0;
	union {
		u8 narrow[CHUNK];
		u16 wide[CHUNK];
	} chunk;

	for (u32 at = 0; at < text->length && starts->len <= SOURCE_LINES_MAX * sizeof(at);) {
		size_t count = min(text->length - at, CHUNK);

		if (!memory_read(&heap->memory, text->address + (u64)at * text->width, &chunk,
				 count * text->width))
			return false;
		for (size_t i = 0; i < count; i++, at++) {
			u32 code = text->width == 1 ? chunk.narrow[i] : chunk.wide[i];

			if (ends_line(previous, code))
				buf_add(starts, &at, sizeof(at));
			previous = code;
		}
	}
	return !starts->failed;
}

static struct lines *add_lines(struct v8_heap *heap, u64 script, const struct buf *starts)
{
	size_t count = starts->len / sizeof(u32);
	struct lines *lines;

	if (heap->line_count + count > SOURCE_LINES_MAX) {
		map_free(&heap->scripts);
		heap->line_count = 0;
	}
	lines = map_add(&heap->scripts, &script, sizeof(script), sizeof(*lines) + starts->len);
	if (!lines)
		return NULL;
	heap->line_count += count + SCRIPT_COST;
	lines->count = (u32)count;
	if (count)
		memcpy(lines->starts, starts->data, starts->len);
	return lines;
}

static struct lines *read_lines(struct v8_heap *heap, u64 script, u64 source)
{
	const struct v8_layout *v8 = heap->layout;
	struct lines *lines = NULL;
	struct buf starts = {};
	struct v8_text text;

	if (!v8_text_find(heap, source, &text))
		return NULL;
	if (text.length > SOURCE_CHARACTERS_MAX)
		text.length = 0;
	/* If the source has moved meanwhile, what was read may be something else. */
	if (find_starts(heap, &text, &starts) &&
	    v8_word(heap, script, v8->script_source) == source) {
		if (starts.len > SOURCE_LINES_MAX * sizeof(u32))
			starts.len = text.length = 0;
		lines = add_lines(heap, script, &starts);
	}
	buf_free(&starts);
	if (!lines)
		return NULL;
	lines->source = source;
	lines->length = text.length;
	/* The script's line offset follows its name. */
	lines->first = (s32)((v8_word(heap, script, v8->script_name + V8_WORD) >> 32) + 1);
	return lines;
}

u32 v8_line(struct v8_heap *heap, u64 script, u32 offset)
{
	struct lines *lines = map_find(&heap->scripts, &script, sizeof(script));
	u64 source = v8_word(heap, script, heap->layout->script_source);
	u32 low = 0;

	if (v8_type(heap, script) != heap->layout->script_type)
		return 0;
	if (lines && lines->source != source) {
		heap->line_count -= lines->count + SCRIPT_COST;
		map_remove(&heap->scripts, lines);
		lines = NULL;
	}
	lines = lines ?: read_lines(heap, script, source);
	if (!lines || !lines->length || offset > lines->length)
		return 0;
	for (u32 high = lines->count; low < high;) {
		u32 middle = (low + high) / 2;

		if (lines->starts[middle] <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return (u32)max((s64)lines->first + low, 0);
}
