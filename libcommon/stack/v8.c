// SPDX-License-Identifier: MIT
#include "stack/v8.h"

#include <sys/uio.h>

#include "bpf/stack/sample.h"
#include "util/buf.h"

#define TEXT_MAX 256 /* characters of a name or a script */
#define STRING_PARTS_MAX 32
#define INLINE_LOCALS_MAX 75 /* from this many on, a scope has their names in one table */
#define SCOPE_SLOTS_MAX 2048
#define NAMES_MAX 20000

struct reader {
	struct v8_heap *heap;
	const struct v8_layout *layout;
	unsigned int parts;
};

/* While the two pointers are the same, so is the function, and its name need not be read again. */
struct known {
	u64 name, script;
	const struct frame *frame;
};

static bool read_bytes(const struct reader *reader, u64 address, void *to, size_t size)
{
	struct iovec local = { to, size }, remote = { (void *)address, size };

	if (reader->heap->read)
		return reader->heap->read(address, to, size);
	return process_vm_readv(reader->heap->pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

/* A pointer to an object is its address plus one. A small integer is in the high half. */
static bool is_object(u64 word)
{
	return (word & 7) == 1;
}

static bool read_field(const struct reader *reader, u64 object, s64 offset, void *to, size_t size)
{
	return is_object(object) && read_bytes(reader, object - 1 + offset, to, size);
}

/* 0, which is no object, if it cannot be read. */
static u64 word_at(const struct reader *reader, u64 object, s64 offset)
{
	u64 word;

	return read_field(reader, object, offset, &word, sizeof(word)) ? word : 0;
}

/* -1 also for an object that has been moved, whose first word is then no map. */
static int type_of(const struct reader *reader, u64 object)
{
	u16 type;

	return read_field(reader, word_at(reader, object, 0), reader->layout->map_type, &type,
			  sizeof(type)) ?
		       type :
		       -1;
}

static bool is_string(const struct reader *reader, int type)
{
	return type >= 0 && type < reader->layout->first_nonstring_type;
}

static void put_character(struct buf *out, u32 code)
{
	static const u8 leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	buf_putc(out, (char)(leads[more] | code >> 6 * more));
	while (more--)
		buf_putc(out, (char)(0x80 | (code >> 6 * more & 0x3f)));
}

/* Latin-1 or UTF-16, as UTF-8. */
static bool put_characters(const struct reader *reader, struct buf *out, u64 address, u32 length,
			   bool is_one_byte)
{
	size_t count = min(length, TEXT_MAX);
	union {
		u8 narrow[TEXT_MAX];
		u16 wide[TEXT_MAX];
	} text;

	if (count && !read_bytes(reader, address, &text, is_one_byte ? count : 2 * count))
		return false;
	for (size_t i = 0; i < count; i++) {
		u32 code = is_one_byte ? text.narrow[i] : text.wide[i];

		if (code >> 10 == 0x36 && i + 1 < count && text.wide[i + 1] >> 10 == 0x37)
			code = 0x10000 + ((code & 0x3ff) << 10 | (text.wide[++i] & 0x3ff));
		put_character(out, code ?: 0xfffd);
	}
	buf_puts(out, length > count ? "…" : "");
	return true;
}

/* @length characters from @start on, of a string that has them in one piece. */
static bool put_flat(const struct reader *reader, struct buf *out, u64 string, u32 start,
		     u32 length)
{
	const struct v8_layout *v8 = reader->layout;
	int type = type_of(reader, string), shape = type & v8->representation_mask;
	bool is_one_byte = type & v8->one_byte_tag;
	u64 characters = string - 1 + v8->string_chars;

	if (!is_string(reader, type) || (shape && shape != v8->external_tag))
		return false;
	/* After the pointer to its resource, an external one keeps one to the characters. */
	if (shape)
		characters = word_at(reader, string, v8->external_resource + (s64)sizeof(u64));
	return put_characters(reader, out, characters + (u64)start * (2 - is_one_byte), length,
			      is_one_byte);
}

static bool put_string(struct reader *reader, struct buf *out, u64 string)
{
	const struct v8_layout *v8 = reader->layout;
	int type = type_of(reader, string), shape = type & v8->representation_mask;
	u32 length;

	if (!is_string(reader, type) || ++reader->parts > STRING_PARTS_MAX ||
	    !read_field(reader, string, v8->string_length, &length, sizeof(length)))
		return false;
	if (shape == v8->thin_tag)
		return put_string(reader, out, word_at(reader, string, v8->thin_actual));
	if (shape == v8->cons_tag)
		return put_string(reader, out, word_at(reader, string, v8->cons_first)) &&
		       put_string(reader, out, word_at(reader, string, v8->cons_second));
	/* A slice has its parent where a concatenation has its first part, and then its offset. */
	if (shape == v8->sliced_tag)
		return put_flat(reader, out, word_at(reader, string, v8->cons_first),
				word_at(reader, string, v8->cons_second) >> 32, length);
	return put_flat(reader, out, string, 0, length);
}

/*
 * No constant says where a compiled function's scope has its name. Small integers aside, the names
 * of its variables come first, then its own, and then the one that V8 inferred if it has none.
 */
static bool put_scope_name(struct reader *reader, struct buf *out, u64 scope)
{
	s64 slot = 1 + (s64)reader->layout->scope_locals;
	u64 locals = word_at(reader, scope, slot++ * 8) >> 32;
	u64 to_skip = locals < INLINE_LOCALS_MAX ? locals : 1;
	s64 end = min(slot + (s64)(to_skip + locals) + 8, SCOPE_SLOTS_MAX);
	size_t from = out->len;

	for (; slot < end && out->len == from; slot++) {
		u64 word = word_at(reader, scope, slot * 8);
		int type;

		if (!is_object(word))
			continue;
		if (to_skip) {
			to_skip--;
			continue;
		}
		/* A name that has just been moved has no type, and must not pass for no name. */
		type = type_of(reader, word);
		if (type >= 0 && !is_string(reader, type))
			break;
		if (!put_string(reader, out, word))
			return false;
	}
	return true;
}

static bool put_name(struct reader *reader, struct buf *out, u64 name)
{
	bool is_read = true; /* a small integer stands for no name */

	if (type_of(reader, name) == reader->layout->scope_type)
		is_read = put_scope_name(reader, out, name);
	else if (is_object(name))
		is_read = put_string(reader, out, name);
	buf_puts(out, out->len ? "" : "(anonymous)");
	return is_read;
}

/* A built-in has no script, and code from eval() a script with no name. */
static void put_script(struct reader *reader, struct buf *out, u64 script)
{
	size_t from = out->len;

	buf_putc(out, ' ');
	if (type_of(reader, script) != reader->layout->script_type ||
	    !put_string(reader, out, word_at(reader, script, reader->layout->script_name)) ||
	    out->len == from + 1)
		out->len = from;
}

static const struct frame *read_frame(struct reader *reader, const struct known *pointers)
{
	const struct frame *frame = NULL;
	struct buf text = {};

	if (put_name(reader, &text, pointers->name)) {
		put_script(reader, &text, pointers->script);
		frame = frame_get(FRAME_JAVASCRIPT, "%s", buf_str(&text));
	}
	buf_free(&text);
	return frame;
}

const struct frame *v8_frame(struct v8_heap *heap, const struct v8_layout *layout,
			     const u64 *function_words)
{
	struct reader reader = { heap, layout };
	u32 index = (u32)(layout->function_shared - FUNCTION_WORDS_AT) / sizeof(u64);
	u64 shared = index < FUNCTION_WORDS ? function_words[index] : 0;
	struct known *known = map_find(&heap->names, &shared, sizeof(shared)), now;

	errno = 0;
	/* Once the process has exited nothing moves, so what is known of it stays true. */
	if (type_of(&reader, shared) != layout->shared_type)
		return known && errno == ESRCH ? known->frame : NULL;
	now = (struct known){ word_at(&reader, shared, layout->shared_name),
			      word_at(&reader, shared, layout->shared_script) };
	if (known && known->name == now.name && known->script == now.script)
		return known->frame;
	now.frame = read_frame(&reader, &now);
	if (!known && heap->names.len == NAMES_MAX)
		map_remove(&heap->names, map_oldest(&heap->names));
	known = now.frame ? map_ensure(&heap->names, &shared, sizeof(shared), sizeof(*known)) :
			    NULL;
	if (known)
		*known = now;
	return now.frame;
}

void v8_heap_free(struct v8_heap *heap)
{
	map_free(&heap->names);
}
