// SPDX-License-Identifier: MIT
/*
 * Reads Ruby's strings, arrays, symbols and line tables. The heap is untrusted and changes under
 * us, so each object's type is checked, and nothing here follows a chain of unknown length.
 */
#include "runtime/ruby/heap.h"

#include <stdio.h>

#define NAMES_MAX 4096
/* With room for frame_get_at() to see that a text is too long. */
#define TEXT_SIZE (FRAME_NAME_MAX + 2)
#define CLASS_VARIABLES_SEARCHED 16
#define SEARCH_BYTES_MAX (4 << 20)

/* In an object's first word. */
#define TYPE_MASK 0x1f
#define TYPE_CLASS 0x02
#define TYPE_MODULE 0x03
#define TYPE_STRING 0x05
#define TYPE_ARRAY 0x07
#define STRING_IS_OUTSIDE (1 << 13)
#define ARRAY_IS_EMBEDDED (1 << 13)

/* An operator's ID is its serial number. Other IDs have a scope below it, and so are larger. */
#define OPERATOR_IDS_END 1024
#define ID_SCOPE_BITS 4
#define IDS_IN_CHUNK 512

struct symbol_table {
	u32 last_serial;
	u64 by_string;
	u64 chunks; /* an array of arrays, in which each ID has a string and a symbol */
};

/* An iseq's line table has an entry for each run of instructions. */
struct line_table {
	u64 entries;
	u64 positions;
	u32 count;
	u64 index; /* a bitmap of the positions at which runs begin, with counts of its bits */
};

struct line_entry {
	s32 line, node, events;
};

/* The index begins with a 7-bit count for each of the first positions. Blocks follow. */
#define DIRECT_WORDS 6ULL
#define DIRECT_PER_WORD 9
#define BLOCK_BITS 512

struct index_block {
	u32 count;	 /* of the bits before this block */
	u64 word_counts; /* 9 bits for each word but the first: the block's bits before it */
	u64 bits[BLOCK_BITS / 64];
};

static u64 word_at(const struct ruby_heap *heap, u64 address)
{
	return memory_word(&heap->memory, address);
}

static bool read_string(const struct ruby_heap *heap, u64 string, char text[TEXT_SIZE])
{
	const struct ruby_offsets *at = heap->offsets;
	u64 flags = word_at(heap, string), length, chars = string + at->string_embedded;

	if ((flags & TYPE_MASK) != TYPE_STRING)
		return false;
	if (!(flags & STRING_IS_OUTSIDE) && at->string_length_mask)
		length = (flags & at->string_length_mask) >> __builtin_ctz(at->string_length_mask);
	else
		length = word_at(heap, string + at->string_length);
	if (flags & STRING_IS_OUTSIDE)
		chars = word_at(heap, string + at->string_pointer);
	length = min(length, TEXT_SIZE - 1);
	text[length] = '\0';
	return length && memory_read(&heap->memory, chars, text, length) && *text;
}

/* 0 if @array is none. The index is not checked, so the caller checks the element's type. */
static u64 array_element(const struct ruby_heap *heap, u64 array, u64 index)
{
	u64 flags = word_at(heap, array), elements = array + heap->offsets->array_embedded;

	if ((flags & TYPE_MASK) != TYPE_ARRAY)
		return 0;
	if (!(flags & ARRAY_IS_EMBEDDED))
		elements = word_at(heap, array + heap->offsets->array_pointer);
	return word_at(heap, elements + index * sizeof(u64));
}

static bool read_id(const struct ruby_heap *heap, const struct symbol_table *table, u64 id,
		    char text[TEXT_SIZE])
{
	u64 serial = id < OPERATOR_IDS_END ? id : id >> ID_SCOPE_BITS, chunk;

	if (serial > table->last_serial)
		return false;
	chunk = array_element(heap, table->chunks, serial / IDS_IN_CHUNK);
	return read_string(heap, array_element(heap, chunk, serial % IDS_IN_CHUNK * 2), text);
}

/* Every Ruby has thousands of IDs, and that of the operator + is its character. */
static bool is_symbol_table(const struct ruby_heap *heap, const u64 *words)
{
	struct symbol_table table = { words[0], words[1], words[2] };
	char text[TEXT_SIZE];

	return words[0] > OPERATOR_IDS_END && words[0] == table.last_serial && table.by_string &&
	       table.chunks && read_id(heap, &table, '+', text) && !strcmp(text, "+");
}

u64 ruby_find_symbol_table(const struct ruby_heap *heap, u64 start, u64 end)
{
	const size_t overlap = sizeof(struct symbol_table) - sizeof(u64);
	u64 words[512];

	end = min(end, start + SEARCH_BYTES_MAX);
	for (u64 at = start & ~7ULL; at < end; at += sizeof(words) - overlap) {
		size_t size = min(end - at, sizeof(words));

		if (!memory_read(&heap->memory, at, words, size))
			return 0;
		for (size_t i = 0; i * sizeof(u64) + sizeof(struct symbol_table) <= size; i++) {
			if (is_symbol_table(heap, words + i))
				return at + i * sizeof(u64);
		}
	}
	return 0;
}

/* How many runs of instructions begin at or before @position; 0 if that cannot be read. */
static u64 count_runs(const struct ruby_heap *heap, u64 index, u64 position)
{
	struct index_block block;
	u64 word;

	if (position < DIRECT_WORDS * DIRECT_PER_WORD) {
		word = word_at(heap, index + position / DIRECT_PER_WORD * sizeof(u64));
		return word >> (position % DIRECT_PER_WORD * 7) & 0x7f;
	}
	position -= DIRECT_WORDS * DIRECT_PER_WORD;
	index += DIRECT_WORDS * sizeof(u64) + position / BLOCK_BITS * sizeof(block);
	if (!memory_read(&heap->memory, index, &block, sizeof(block)))
		return 0;
	word = position % BLOCK_BITS / 64;
	return block.count + (word ? block.word_counts >> ((word - 1) * 9) & 0x1ff : 0) +
	       __builtin_popcountll(block.bits[word] << (63 - position % 64));
}

static u32 read_line(const struct ruby_heap *heap, u64 body, u32 pc)
{
	const struct ruby_offsets *at = heap->offsets;
	u64 position = (u32)(pc - word_at(heap, body + at->body_code)) / sizeof(u64), run;
	struct line_table table;
	struct line_entry entry;

	if (position > (u32)word_at(heap, body + at->body_code_words) ||
	    !memory_read(&heap->memory, body + at->body_lines, &table, sizeof(table)))
		return 0;
	/* The counter has already moved past the instruction that runs. */
	run = table.count == 1 ? 1 : count_runs(heap, table.index, position - !!position);
	if (!run || run > table.count ||
	    !memory_read(&heap->memory, table.entries + (run - 1) * sizeof(entry), &entry,
			 sizeof(entry)))
		return 0;
	return max(entry.line, 0);
}

/* One of a class's hidden variables, or 0. @member is its offset in a release that has one. */
static u64 class_variable(const struct ruby_heap *heap, u64 class, u32 member, const char *name)
{
	const struct ruby_offsets *at = heap->offsets;
	u64 type = word_at(heap, class) & TYPE_MASK, table, count, entries;
	struct symbol_table symbols;
	char text[TEXT_SIZE];
	struct {
		u64 hash, id, value;
	} entry;

	if (type != TYPE_CLASS && type != TYPE_MODULE)
		return 0;
	if (member)
		return word_at(heap, class + member);
	if (!at->class_extension ||
	    !memory_read(&heap->memory, heap->symbol_table, &symbols, sizeof(symbols)))
		return 0;
	table = word_at(heap, word_at(heap, class + at->class_extension) + at->extension_variables);
	count = min(word_at(heap, table + at->table_count), CLASS_VARIABLES_SEARCHED);
	entries = word_at(heap, table + at->table_entries);
	for (u64 i = 0; i < count; i++) {
		if (memory_read(&heap->memory, entries + i * sizeof(entry), &entry,
				sizeof(entry)) &&
		    read_id(heap, &symbols, entry.id, text) && streq(text, name))
			return entry.value;
	}
	return 0;
}

/* Makes "block in Cart#add" or "Cart.new" of a label. Top-level methods, Object's, stay bare. */
static void add_class(const struct ruby_heap *heap, u64 class, char label[TEXT_SIZE])
{
	const struct ruby_offsets *at = heap->offsets;
	u64 flags = word_at(heap, class);
	bool is_singleton = (flags & TYPE_MASK) == TYPE_CLASS && (flags & at->singleton_flag);
	char name[TEXT_SIZE], whole[3 * TEXT_SIZE];
	const char *space = strrchr(label, ' '), *method = space ? space + 1 : label;

	if (is_singleton)
		class = class_variable(heap, class, at->class_attached, "__attached__");
	/* An anonymous class may be named by its address. */
	if (!read_string(heap, class_variable(heap, class, at->class_name, "__classpath__"),
			 name) ||
	    *name == '#' || (!is_singleton && streq(name, "Object")))
		return;
	snprintf(whole, sizeof(whole), "%.*s%s%c%s", (int)(method - label), label, name,
		 is_singleton ? '.' : '#', method);
	snprintf(label, TEXT_SIZE, "%.*s", TEXT_SIZE - 1, whole);
}

static const struct frame *name_bytecode(const struct ruby_heap *heap, struct frames *frames,
					 const u64 *words)
{
	u64 location = words[RUBY_CODE] + heap->offsets->body_location;
	u64 label = word_at(heap, location + heap->offsets->location_label);
	u64 path = word_at(heap, location + heap->offsets->location_path);
	char function[TEXT_SIZE], file[TEXT_SIZE];
	u32 pc = words[RUBY_FLAGS] >> 32;

	if (ruby_fingerprint(label, path) != words[RUBY_FINGERPRINT] ||
	    !read_string(heap, label, function))
		return NULL;
	if (words[RUBY_OWNER])
		add_class(heap, words[RUBY_OWNER], function);
	/* A path is a string, or a pair of the path as it was given and any real path. */
	if (!read_string(heap, path, file) &&
	    !read_string(heap, array_element(heap, path, 1), file) &&
	    !read_string(heap, array_element(heap, path, 0), file))
		*file = '\0';
	return frame_get_at(frames, FRAME_RUBY, function, file,
			    pc ? read_line(heap, words[RUBY_CODE], pc) : 0);
}

static const struct frame *name_c_method(const struct ruby_heap *heap, struct frames *frames,
					 u64 id)
{
	struct symbol_table table;
	char name[TEXT_SIZE];

	if (!memory_read(&heap->memory, heap->symbol_table, &table, sizeof(table)) ||
	    !read_id(heap, &table, id, name))
		return NULL;
	return frame_get(frames, FRAME_RUBY, name);
}

const struct frame *ruby_frame(struct ruby_heap *heap, struct frames *frames,
			       const struct script_frame *script)
{
	const u64 words[] = { script->words[RUBY_FLAGS] & (~0ULL << 32 | RUBY_FRAME_NATIVE),
			      script->words[RUBY_CODE], script->words[RUBY_OWNER],
			      script->words[RUBY_FINGERPRINT] };
	const struct frame *frame, **cached = map_find(&heap->names, words, sizeof(words));

	if (cached)
		return *cached;
	frame = words[RUBY_FLAGS] & RUBY_FRAME_NATIVE ?
			name_c_method(heap, frames, words[RUBY_CODE]) :
			name_bytecode(heap, frames, words);
	if (!frame)
		return frame_get(frames, FRAME_UNKNOWN, "[Ruby]");
	if (heap->names.len >= NAMES_MAX)
		map_remove(&heap->names, map_oldest(&heap->names));
	cached = map_add(&heap->names, words, sizeof(words), sizeof(const struct frame *));
	if (cached)
		*cached = frame;
	return frame;
}
