// SPDX-License-Identifier: MIT
/* Follows a SharedFunctionInfo to its name and its script's name. */
#include "runtime/v8/names.h"

#include "runtime/v8/text.h"

#define SCOPE_SLOTS_MAX 16 /* searched, apart from its variables' */
#define NAMES_MAX 20000

/* A cached frame. It is valid while the function has the same two pointers. */
struct cached {
	u64 name, script;
	const struct frame *frame;
};

/*
 * No constant says where a compiled function's scope has its name. Small integers aside, the names
 * of its variables come first, then its own, and then the one that V8 inferred if it has none. Each
 * variable also has a small integer after those names. From Node 18, many names share one table.
 */
static bool put_scope_name(const struct v8_heap *heap, struct buf *out, u64 scope)
{
	s64 slot = 1 + (s64)heap->layout->scope_locals;
	s64 locals = (s64)(v8_word(heap, scope, slot++ * 8) >> 32);
	size_t from = out->len;

	for (int i = 0; i < SCOPE_SLOTS_MAX && out->len == from; i++, slot++) {
		u64 word = v8_word(heap, scope, slot * 8);
		int type;

		if (!v8_is_object(word))
			continue;
		/* A name that has just moved has no type; the function is not anonymous. */
		type = v8_type(heap, word);
		if (locals) {
			if (type < 0)
				return false;
			slot += v8_is_string(heap, type) ? 2 * locals - 1 : locals;
			locals = 0;
			continue;
		}
		if (type >= 0 && !v8_is_string(heap, type))
			break;
		if (!v8_text_put(heap, out, word))
			return false;
	}
	return true;
}

static bool put_name(const struct v8_heap *heap, struct buf *out, u64 name)
{
	bool is_read = true; /* a small integer stands for no name */

	if (v8_type(heap, name) == heap->layout->scope_type)
		is_read = put_scope_name(heap, out, name);
	else if (v8_is_object(name))
		is_read = v8_text_put(heap, out, name);
	buf_puts(out, out->len ? "" : "(anonymous)");
	return is_read;
}

/* A built-in has no script, and code from eval() has a script with no name. */
static void put_script(const struct v8_heap *heap, struct buf *out, u64 script)
{
	if (v8_type(heap, script) != heap->layout->script_type ||
	    !v8_text_put(heap, out, v8_word(heap, script, heap->layout->script_name)))
		out->len = 0;
}

static const struct frame *read_frame(const struct v8_heap *heap, struct frames *frames,
				      const struct cached *pointers)
{
	const struct frame *frame = NULL;
	struct buf function = {}, file = {};

	if (put_name(heap, &function, pointers->name)) {
		put_script(heap, &file, pointers->script);
		frame = frame_get_at(frames, FRAME_JAVASCRIPT, buf_str(&function), buf_str(&file),
				     0);
	}
	buf_free(&function);
	buf_free(&file);
	return frame;
}

const struct frame *v8_function(struct v8_heap *heap, struct frames *frames, u64 shared)
{
	const struct v8_layout *layout = heap->layout;
	struct cached *cached = map_find(&heap->names, &shared, sizeof(shared)), now;

	errno = 0;
	/* Once the process has exited nothing moves, so the cache stays valid. */
	if (v8_type(heap, shared) != layout->shared_type)
		return cached && errno == ESRCH ? cached->frame : NULL;
	now = (struct cached){ v8_word(heap, shared, layout->shared_name),
			       v8_word(heap, shared, layout->shared_script) };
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
