// SPDX-License-Identifier: MIT
/*
 * Reads code objects, some milliseconds after the sample. One that no longer has the fingerprint
 * that the walker took is not trusted. A frame that has been named before costs no read at all.
 */
#include "runtime/python/code.h"

#include <stdlib.h>

#include "runtime/python/lines.h"

#define CACHE_MAX 16384
#define LINE_TABLE_MAX (256 << 10) /* code with a larger one has no lines */
#define CODE_SIZE_MAX 256	   /* up to the last member that is read */
#define NOT_STARTED (-1)
#define ANY_INSTRUCTION INT64_MIN

/* One character more than a frame keeps, so that it marks the cut. */
#define CHARACTERS_MAX (FRAME_NAME_MAX + 1)
#define TEXT_SIZE (4 * CHARACTERS_MAX + 1)

/* A string's state, after the bits that say whether it is interned. */
#define STRING_WIDTH 7
#define STRING_COMPACT 8
#define STRING_ASCII 16

struct cache_key {
	u64 pid, code, fingerprint;
	s64 offset;
};

struct code {
	u64 file, name, lines;
	u32 first_line;
};

static char *put_utf8(char *to, u32 character)
{
	int more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;

	/* Python keeps each byte of a path that is not UTF-8 as a lone surrogate. */
	if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
		*to++ = (char)character;
		return to;
	}
	*to++ = (char)(0xff80 >> more | character >> 6 * more);
	while (more--)
		*to++ = (char)(0x80 | (character >> 6 * more & 0x3f));
	return to;
}

/* Converts a string to UTF-8 in TEXT_SIZE bytes. */
static bool read_string(const struct python_heap *heap, u64 string, char *to)
{
	const struct python_layout *layout = &heap->build->layout;
	int interned_bits = heap->build->is_free_threaded && layout->minor >= 14 ? 8 : 2;
	u64 state = memory_word(&heap->memory, string + layout->at.string_state) >> interned_bits;
	u64 length = memory_word(&heap->memory, string + layout->at.string_length);
	u64 data = string + layout->at.string_ascii_data, width = state & STRING_WIDTH;
	u8 characters[CHARACTERS_MAX * sizeof(u32)];

	/* Other strings have a longer header, for their UTF-8 and, until 3.12, wchar_t copies. */
	if (!(state & STRING_ASCII))
		data += (layout->minor < 12 ? 3 : 2) * sizeof(u64);
	length = min(length, CHARACTERS_MAX);
	if (!(state & STRING_COMPACT) || (width != 1 && width != 2 && width != 4) ||
	    !memory_read(&heap->memory, data, characters, length * width))
		return false;
	for (size_t i = 0; i < length; i++) {
		u32 character = 0;

		memcpy(&character, characters + i * width, width);
		to = put_utf8(to, character);
	}
	*to = '\0';
	return true;
}

static u64 word_at(const u8 *object, size_t offset)
{
	u64 word = 0;

	if (offset <= CODE_SIZE_MAX - sizeof(word))
		memcpy(&word, object + offset, sizeof(word));
	return word;
}

static bool read_code(const struct python_heap *heap, const struct cache_key *key,
		      struct code *code)
{
	const struct python_offsets *at = &heap->build->layout.at;
	u64 pointers[PYTHON_CODE_POINTERS], hash;
	u8 object[CODE_SIZE_MAX] = {};

	if (!memory_read(&heap->memory, key->code, object,
			 min(at->code_lines + sizeof(u64), sizeof(object))))
		return false;
	for (size_t i = 0; i < PYTHON_CODE_POINTERS; i++)
		pointers[i] = word_at(object, python_code_pointers(at, 0) + i * sizeof(u64));
	*code = (struct code){ word_at(object, at->code_file),
			       word_at(object, at->code_qualified_name),
			       word_at(object, at->code_lines),
			       word_at(object, at->code_first_line) };
	hash = memory_word(&heap->memory, python_string_hash(at, word_at(object, at->code_name)));
	return python_fingerprint(pointers, code->first_line, hash) == key->fingerprint;
}

static u32 read_line(const struct python_heap *heap, const struct code *code, s64 offset)
{
	const struct python_layout *layout = &heap->build->layout;
	struct python_lines lines = { layout->minor, code->first_line };
	u32 line = 0;
	u8 *table;
	u64 size;

	if (offset == NOT_STARTED)
		return code->first_line;
	size = memory_word(&heap->memory, code->lines + layout->at.bytes_size);
	if (size > LINE_TABLE_MAX)
		return 0;
	table = malloc(size + 1);
	if (table && memory_read(&heap->memory, code->lines + layout->at.bytes_data, table, size)) {
		lines.next = table;
		lines.end = table + size;
		line = python_line(lines, offset);
	}
	free(table);
	return line;
}

/* In bytes from the start of the bytecode. Before a frame starts, it is one instruction short. */
static s64 instruction_offset(const struct python_layout *layout, const u64 *words)
{
	s64 offset = (s32)words[PYTHON_INSTRUCTION];

	if (layout->minor == 10)
		offset *= (s64)sizeof(u16);
	else if (layout->minor > 10)
		offset = (s64)(words[PYTHON_INSTRUCTION] - words[PYTHON_CODE] -
			       layout->at.code_bytecode);
	return offset == -(s64)sizeof(u16) ? NOT_STARTED : offset;
}

static const struct frame *remember(struct map *cache, const struct cache_key *key,
				    const struct frame *frame)
{
	const struct frame **entry;

	if (cache->len == CACHE_MAX)
		map_remove(cache, map_oldest(cache));
	entry = map_ensure(cache, key, sizeof(*key), sizeof(void *));
	if (entry)
		*entry = frame;
	return frame;
}

const struct frame *python_frame(const struct python_heap *heap, const struct script_frame *script)
{
	const u64 *words = script->words;
	struct cache_key key = { heap->memory.pid, words[PYTHON_CODE], words[PYTHON_FINGERPRINT],
				 instruction_offset(&heap->build->layout, words) };
	struct cache_key function_key = { key.pid, key.code, key.fingerprint, ANY_INSTRUCTION };
	const struct frame **known = map_find(heap->cache, &key, sizeof(key)), *frame;
	char function[TEXT_SIZE], file[TEXT_SIZE];
	struct code code;

	if (known) {
		map_touch(heap->cache, known);
		return *known;
	}
	/* The code is checked again, since its strings may be freed while they are read. */
	if (!read_code(heap, &key, &code) || !read_string(heap, code.name, function) ||
	    !read_string(heap, code.file, file) || !*function || !read_code(heap, &key, &code)) {
		/* The process may have exited. Another sample may have named the function. */
		known = map_find(heap->cache, &function_key, sizeof(function_key));
		frame = known ? *known : NULL;
		return frame ? frame_get_at(heap->frames, frame->kind, frame->function, frame->file,
					    0) :
			       frame_get(heap->frames, FRAME_UNKNOWN, "[Python]");
	}
	/* From 3.13, a stub with no source checks what __init__() returns. */
	if (!code.first_line && code.file == code.name)
		return remember(heap->cache, &key, NULL);
	frame = frame_get_at(heap->frames, FRAME_PYTHON, function, file,
			     read_line(heap, &code, key.offset));
	remember(heap->cache, &function_key, frame);
	return remember(heap->cache, &key, frame);
}
