// SPDX-License-Identifier: MIT
/* Decodes V8's strings, which may be in one piece, joined, sliced, or outside the heap. */
#include "runtime/v8/text.h"

#define TEXT_MAX 256 /* characters of a name or a script */
#define STRING_PARTS_MAX 32
#define UNCACHED_TAG 16 /* an external string without a pointer to its characters */

static void put_character(struct buf *out, u32 code)
{
	static const u8 leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	buf_putc(out, (char)(leads[more] | code >> 6 * more));
	while (more--)
		buf_putc(out, (char)(0x80 | (code >> 6 * more & 0x3f)));
}

/* Latin-1 or UTF-16, as UTF-8. */
static bool put_characters(const struct v8_heap *heap, struct buf *out, const struct v8_text *from)
{
	size_t count = min(from->length, TEXT_MAX);
	union {
		u8 narrow[TEXT_MAX];
		u16 wide[TEXT_MAX];
	} text;

	if (count && !memory_read(&heap->memory, from->address, &text, count * from->width))
		return false;
	for (size_t i = 0; i < count; i++) {
		u32 code = from->width == 1 ? text.narrow[i] : text.wide[i];

		if (code >> 10 == 0x36 && i + 1 < count && text.wide[i + 1] >> 10 == 0x37)
			code = 0x10000 + ((code & 0x3ff) << 10 | (text.wide[++i] & 0x3ff));
		put_character(out, code ?: 0xfffd);
	}
	buf_puts(out, from->length > count ? "…" : "");
	return true;
}

static bool read_length(const struct v8_heap *heap, u64 string, u32 *length)
{
	return v8_read(heap, string, heap->layout->string_length, length, sizeof(*length));
}

bool v8_text_find(const struct v8_heap *heap, u64 string, struct v8_text *text)
{
	const struct v8_layout *v8 = heap->layout;
	u64 start = 0;
	u32 rest;

	if (!read_length(heap, string, &text->length))
		return false;
	for (int i = 0; i < STRING_PARTS_MAX; i++) {
		int type = v8_type(heap, string), shape = type & v8->representation_mask;

		if (!v8_is_string(heap, type))
			return false;
		text->width = type & v8->one_byte_tag ? 1 : 2;
		if (!shape) {
			text->address = string - 1 + v8->string_chars + start * text->width;
			return true;
		}
		/* The pointer to the characters follows the one to the resource. */
		if (shape == v8->external_tag) {
			text->address = v8_word(heap, string, v8->external_resource + V8_WORD) +
					start * text->width;
			return !(type & UNCACHED_TAG);
		}
		/* A slice has its parent and its offset where a concatenation has its parts. */
		if (shape == v8->sliced_tag)
			start += v8_word(heap, string, v8->cons_second) >> 32;
		if (shape == v8->cons_tag &&
		    (!read_length(heap, v8_word(heap, string, v8->cons_second), &rest) || rest))
			return false;
		string = v8_word(heap, string,
				 shape == v8->thin_tag ? v8->thin_actual : v8->cons_first);
	}
	return false;
}

static bool put_parts(const struct v8_heap *heap, struct buf *out, u64 string, int *parts)
{
	const struct v8_layout *v8 = heap->layout;
	int type = v8_type(heap, string);
	struct v8_text text;

	if (!v8_is_string(heap, type) || ++*parts > STRING_PARTS_MAX)
		return false;
	if ((type & v8->representation_mask) == v8->cons_tag)
		return put_parts(heap, out, v8_word(heap, string, v8->cons_first), parts) &&
		       put_parts(heap, out, v8_word(heap, string, v8->cons_second), parts);
	return v8_text_find(heap, string, &text) && put_characters(heap, out, &text);
}

bool v8_text_put(const struct v8_heap *heap, struct buf *out, u64 string)
{
	int parts = 0;

	return put_parts(heap, out, string, &parts);
}
