// SPDX-License-Identifier: MIT
/* Replaces the native frames in which V8 runs JavaScript with the JavaScript functions. */
#include "runtime/v8/heap.h"
#include "stack/reader.h"

static const struct attachment_type heap_type = { sizeof(struct v8_heap), .free = v8_heap_free };

static bool has_v8(struct binary *binary)
{
	return binary && v8_layout_of(binary);
}

/* V8 runs a function in generated code, or in its interpreter, which is part of its own file. */
static bool read_frame(struct runtime_walk *walk, const struct native_frame *native)
{
	const struct link *link = native->has_cfi ? NULL : cursor_link(native->cursor);
	const struct frame *frame;
	struct v8_heap *heap;

	if (!link || !link->runtime_words[0] || (native->region && !has_v8(native->binary)))
		return false;
	heap = attachment_get(&native->process->attachments, &heap_type, native->process);
	if (!heap)
		return false;
	heap->pid = native->process->pid;
	heap->layout = v8_layout_of(walk->binary);
	frame = v8_frame(heap, walk->frames, link->runtime_words);
	if (!frame && !native->frame)
		frame = frame_get(walk->frames, FRAME_UNKNOWN, "[JavaScript]");
	if (frame)
		stack_push(walk->stack, frame);
	return frame;
}

const struct frame_reader v8_frames = { .is_in = has_v8, .read = read_frame };
