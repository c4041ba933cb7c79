// SPDX-License-Identifier: MIT
/* Follows a SharedFunctionInfo to its name and its script, and decodes V8's strings. */
#include "runtime/v8/heap.h"

#include <sys/uio.h>

#include "bpf/runtime/words.h"
#include "util/buf.h"

#define TEXT_MAX 256 /* characters of a name or a script */
#define STRING_PARTS_MAX 32
#define INLINE_LOCALS_MAX 75 /* from this many on, a scope has their names in one table */
#define SCOPE_SLOTS_MAX 2048
#define NAMES_MAX 20000

/* A cached frame. It is valid while the function has the same two pointers. */
struct cached {
	u64 name, script;
	const struct frame *frame;
};

static bool read_bytes(const struct v8_heap *heap, u64 address, void *to, size_t size)
{
	struct iovec local = { to, size }, remote = { (void *)address, size };

	if (heap->read)
		return heap->read(address, to, size);
	return process_vm_readv(heap->pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

/* A pointer to an object is its address plus one. A small integer is in the high half. */
static bool is_object(u64 word)
{
	return (word & 7) == 1;
}

static bool read_field(const struct v8_heap *heap, u64 object, s64 offset, void *to, size_t size)
{
	return is_object(object) && read_bytes(heap, object - 1 + offset, to, size);
}

/* 0, which is no object, if it cannot be read. */
static u64 word_at(const struct v8_heap *heap, u64 object, s64 offset)
{
	u64 word;

	return read_field(heap, object, offset, &word, sizeof(word)) ? word : 0;
}

/* The instance type, or -1. A moved object gives -1, as its first word is a forwarding address. */
static int type_of(const struct v8_heap *heap, u64 object)
{
	u16 type;

	return read_field(heap, word_at(heap, object, 0), heap->layout->map_type, &type,
			  sizeof(type)) ?
		       type :
		       -1;
}

static bool is_string(const struct v8_heap *heap, int type)
{
	return type >= 0 && type < heap->layout->first_nonstring_type;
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
static bool put_characters(const struct v8_heap *heap, struct buf *out, u64 address, u32 length,
			   bool is_one_byte)
{
	size_t count = min(length, TEXT_MAX);
	union {
		u8 narrow[TEXT_MAX];
		u16 wide[TEXT_MAX];
	} text;

	if (count && !read_bytes(heap, address, &text, is_one_byte ? count : 2 * count))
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
static bool put_flat(const struct v8_heap *heap, struct buf *out, u64 string, u32 start, u32 length)
{
	const struct v8_layout *v8 = heap->layout;
	int type = type_of(heap, string), shape = type & v8->representation_mask;
	bool is_one_byte = type & v8->one_byte_tag;
	u64 characters = string - 1 + v8->string_chars;

	if (!is_string(heap, type) || (shape && shape != v8->external_tag))
		return false;
	/* After the pointer to its resource, an external one keeps one to the characters. */
	if (shape)
		characters = word_at(heap, string, v8->external_resource + (s64)sizeof(u64));
	return put_characters(heap, out, characters + (u64)start * (2 - is_one_byte), length,
			      is_one_byte);
}

static bool put_string(struct v8_heap *heap, struct buf *out, u64 string)
{
	const struct v8_layout *v8 = heap->layout;
	int type = type_of(heap, string), shape = type & v8->representation_mask;
	u32 length;

	if (!is_string(heap, type) || ++heap->parts > STRING_PARTS_MAX ||
	    !read_field(heap, string, v8->string_length, &length, sizeof(length)))
		return false;
	if (shape == v8->thin_tag)
		return put_string(heap, out, word_at(heap, string, v8->thin_actual));
	if (shape == v8->cons_tag)
		return put_string(heap, out, word_at(heap, string, v8->cons_first)) &&
		       put_string(heap, out, word_at(heap, string, v8->cons_second));
	/* A slice has its parent where a concatenation has its first part, and then its offset. */
	if (shape == v8->sliced_tag)
		return put_flat(heap, out, word_at(heap, string, v8->cons_first),
				word_at(heap, string, v8->cons_second) >> 32, length);
	return put_flat(heap, out, string, 0, length);
}

/*
 * No constant says where a compiled function's scope has its name. Small integers aside, the names
 * of its variables come first, then its own, and then the one that V8 inferred if it has none.
 */
static bool put_scope_name(struct v8_heap *heap, struct buf *out, u64 scope)
{
	s64 slot = 1 + (s64)heap->layout->scope_locals;
	u64 locals = word_at(heap, scope, slot++ * 8) >> 32;
	u64 to_skip = locals < INLINE_LOCALS_MAX ? locals : 1;
	s64 end = min(slot + (s64)(to_skip + locals) + 8, SCOPE_SLOTS_MAX);
	size_t from = out->len;

	for (; slot < end && out->len == from; slot++) {
		u64 word = word_at(heap, scope, slot * 8);
		int type;

		if (!is_object(word))
			continue;
		if (to_skip) {
			to_skip--;
			continue;
		}
		/* A name that has just been moved has no type, and must not be taken for an
		 * anonymous one. */
		type = type_of(heap, word);
		if (type >= 0 && !is_string(heap, type))
			break;
		if (!put_string(heap, out, word))
			return false;
	}
	return true;
}

static bool put_name(struct v8_heap *heap, struct buf *out, u64 name)
{
	bool is_read = true; /* a small integer stands for no name */

	if (type_of(heap, name) == heap->layout->scope_type)
		is_read = put_scope_name(heap, out, name);
	else if (is_object(name))
		is_read = put_string(heap, out, name);
	buf_puts(out, out->len ? "" : "(anonymous)");
	return is_read;
}

/* A built-in has no script, and code from eval() has a script with no name. */
static void put_script(struct v8_heap *heap, struct buf *out, u64 script)
{
	if (type_of(heap, script) != heap->layout->script_type ||
	    !put_string(heap, out, word_at(heap, script, heap->layout->script_name)))
		out->len = 0;
}

static const struct frame *read_frame(struct v8_heap *heap, struct frames *frames,
				      const struct cached *pointers)
{
	const struct frame *frame = NULL;
	struct buf function = {}, file = {};

	heap->parts = 0;
	if (put_name(heap, &function, pointers->name)) {
		put_script(heap, &file, pointers->script);
		frame = frame_get_at(frames, FRAME_JAVASCRIPT, buf_str(&function), buf_str(&file),
				     0);
	}
	buf_free(&function);
	buf_free(&file);
	return frame;
}

const struct frame *v8_frame(struct v8_heap *heap, struct frames *frames, const u64 *function_words)
{
	const struct v8_layout *layout = heap->layout;
	u32 index = (u32)(layout->function_shared - V8_FUNCTION_WORDS_AT) / sizeof(u64);
	u64 shared = index < RUNTIME_WORDS ? function_words[index] : 0;
	struct cached *cached = map_find(&heap->names, &shared, sizeof(shared)), now;

	errno = 0;
	/* Once the process has exited nothing moves, so the cache stays valid. */
	if (type_of(heap, shared) != layout->shared_type)
		return cached && errno == ESRCH ? cached->frame : NULL;
	now = (struct cached){ word_at(heap, shared, layout->shared_name),
			       word_at(heap, shared, layout->shared_script) };
	if (cached && cached->name == now.name && cached->script == now.script)
		return cached->frame;
	now.frame = read_frame(heap, frames, &now);
	if (!cached && heap->names.len == NAMES_MAX)
		map_remove(&heap->names, map_oldest(&heap->names));
	cached = now.frame ? map_ensure(&heap->names, &shared, sizeof(shared), sizeof(*cached)) :
			     NULL;
	if (cached)
		*cached = now;
	return now.frame;
}

void v8_heap_free(void *heap)
{
	map_free(&((struct v8_heap *)heap)->names);
}
