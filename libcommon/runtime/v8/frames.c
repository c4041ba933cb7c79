// SPDX-License-Identifier: MIT
/* Replaces the native frames in which V8 runs JavaScript with the JavaScript functions. */
#include "process/maps.h"
#include "runtime/v8/names.h"
#include "runtime/v8/places.h"
#include "stack/reader.h"

static void find_stack(void *heap, void *process)
{
	struct mapping stack;

	if (maps_find_special(((struct process *)process)->pid, "stack", &stack))
		((struct v8_heap *)heap)->stack_top = stack.end;
}

static const struct attachment_type heap_type = { sizeof(struct v8_heap), find_stack,
						  v8_heap_free };

/* A native frame that belongs to a JavaScript function. */
struct activation {
	struct runtime_walk *walk;
	const struct native_frame *native;
	struct v8_heap *heap;
	u64 shared; /* the function's SharedFunctionInfo */
};

static bool has_v8(struct binary *binary)
{
	return binary && v8_layout_of(binary);
}

/* 0 if it is outside the copy of the stack. */
static u64 stack_word(const struct cursor *cursor, u64 address)
{
	u64 word;

	return cursor_read(cursor, address, &word) ? word : 0;
}

static struct v8_calls compiled_calls(const struct activation *at, u64 shared, u64 address)
{
	return v8_calls_at(at->heap, at->walk->frames, (struct v8_place){ shared, 0, address });
}

/* The interpreter keeps its offset in a register, and saves it in the frame before a call. */
static struct v8_calls interpreted_calls(const struct activation *at)
{
	const struct cursor *cursor = at->native->cursor;
	const struct v8_layout *v8 = at->heap->layout;
	u64 base = cursor->registers[DWARF_FP];
	u64 bytecode = stack_word(cursor, base + v8->frame_bytecode);
	u64 saved = stack_word(cursor, base + v8->frame_offset);
	struct v8_place place = { at->shared, bytecode, saved >> 32 };

	/* Where compiled code has no small integer, it is not the interpreter's frame. */
	if (!v8_is_object(bytecode) || (u32)saved)
		return (struct v8_calls){};
	if (cursor->is_exact) {
		if (cursor->registers[(u32)v8->bytecode_register % DWARF_REGISTERS] != bytecode)
			return (struct v8_calls){};
		place.at = cursor->registers[(u32)v8->offset_register % DWARF_REGISTERS];
	}
	return v8_calls_at(at->heap, at->walk->frames, place);
}

/* Where code that has no frame of its own returns to. It may have pushed the frame pointer. */
static u64 leaf_return(const struct cursor *cursor)
{
	u64 address;

	if (!cursor_leaf_return(cursor, &address))
		return 0;
	if (address == cursor->registers[DWARF_FP])
		return stack_word(cursor, cursor->registers[DWARF_SP] + V8_WORD);
	return address;
}

static void push_calls(struct stack *stack, struct v8_calls calls)
{
	for (size_t i = 0; i < calls.count; i++)
		stack_push(stack, calls.frames[i]);
}

/*
 * The thread was interrupted in code that is not the frame's own: a built-in, or a function that is
 * being entered or left. The return address says where the frame's function is.
 */
static struct v8_calls calls_of_caller(const struct activation *at)
{
	const struct native_frame *native = at->native;
	u64 address = leaf_return(native->cursor);
	struct v8_calls calls = {};

	if (process_region(native->process, address, native->cursor->sample->record.origin.time))
		return native->region ? interpreted_calls(at) : calls;
	if (address)
		calls = compiled_calls(at, at->shared, address - 1);
	if (calls.count && !native->region)
		push_calls(at->walk->stack, compiled_calls(at, 0, native->cursor->ip));
	return calls;
}

static struct v8_calls calls_of(const struct activation *at)
{
	const struct cursor *cursor = at->native->cursor;
	struct v8_calls calls = {};

	if (!at->native->region)
		calls = compiled_calls(at, at->shared, cursor->ip - !cursor->is_exact);
	else if (!cursor->is_exact)
		calls = interpreted_calls(at);
	return calls.count || !cursor->is_exact ? calls : calls_of_caller(at);
}

/* V8 runs a function in generated code, or in its interpreter, which is part of its own file. */
static bool read_frame(struct runtime_walk *walk, const struct native_frame *native)
{
	const struct link *link = native->has_cfi ? NULL : cursor_link(native->cursor);
	struct activation at = { walk, native };
	const struct frame *frame;
	struct v8_calls calls;
	u32 index;

	if (!link || !link->runtime_words[0] || (native->region && !has_v8(native->binary)))
		return false;
	at.heap = attachment_get(&native->process->attachments, &heap_type, native->process);
	if (!at.heap)
		return false;
	at.heap->memory.pid = native->process->pid;
	at.heap->layout = v8_layout_of(walk->binary);
	index = (u32)(at.heap->layout->function_shared - V8_FUNCTION_WORDS_AT) / V8_WORD;
	at.shared = index < RUNTIME_WORDS ? link->runtime_words[index] : 0;
	calls = at.shared ? calls_of(&at) : (struct v8_calls){};
	push_calls(walk->stack, calls);
	if (calls.count)
		return true;
	frame = v8_function(at.heap, walk->frames, at.shared);
	if (!frame && !native->frame)
		frame = frame_get(walk->frames, FRAME_UNKNOWN, "[JavaScript]");
	if (frame)
		stack_push(walk->stack, frame);
	return frame;
}

const struct frame_reader v8_frames = { .is_in = has_v8, .read = read_frame };
