// SPDX-License-Identifier: MIT
/*
 * Replaces the native frames of Ruby's interpreter with the methods that it runs.
 *
 * Each call of vm_exec() runs a *group* of control frames, of which the outermost has the FINISH
 * flag. A placeholder is pushed for each call, and the groups replace them once all are counted.
 * They are paired from the outside, because the innermost call may not have begun or ended its
 * group.
 */
#include "bpf/runtime/kinds.h"
#include "runtime/ruby/heap.h"
#include "runtime/ruby/layout.h"
#include "runtime/ruby/steps.h"

/* In walk->position. Its low half is the stack's depth at the last frame of Ruby's file. */
#define SEEN_EXEC (1ULL << 32)
#define TOP_IS_COMPILED (1ULL << 33)
#define HAS_METHODS (1ULL << 34)

static const struct frame placeholder = { FRAME_UNKNOWN, 0, "[Ruby]", "", "[Ruby]", &placeholder };

struct ruby_process {
	struct ruby_heap heap;
	u64 remapped_at; /* when the heap was set up; a later time can mean an exec */
};

/* The script frames that have not been pushed yet. */
struct merge {
	struct runtime_walk *walk;
	struct ruby_heap *heap;
	const struct script_frame *top, *next, *end;
};

static bool has_ruby(struct binary *binary)
{
	return ruby_file_of(binary);
}

static int describe(struct process *process __maybe_unused, struct binary *binary, u64 bias,
		    struct interpreter *interpreter)
{
	struct ruby_layout layout = ruby_file_of(binary)->layout;

	_Static_assert(sizeof(layout) <= sizeof(interpreter->layout), "the layout must fit");
	layout.tls.module_at += layout.tls.module_at ? bias : 0;
	layout.tls.offset_at += layout.tls.offset_at ? bias : 0;
	interpreter->kind = INTERPRETER_RUBY;
	memcpy(interpreter->layout, &layout, sizeof(layout));
	return 0;
}

/* Of Ruby's own functions, only those that do the innermost method's work are shown. */
static bool is_shown(const struct runtime_walk *walk, const struct frame *frame)
{
	return !(walk->position & (SEEN_EXEC | TOP_IS_COMPILED)) && frame->kind != FRAME_UNKNOWN &&
	       !starts_with(frame->function, "vm_") && !starts_with(frame->function, "rb_vm_");
}

static bool read_frame(struct runtime_walk *walk, const struct native_frame *native)
{
	const struct ruby_file *file = ruby_file_of(walk->binary);
	bool is_exec = native->address >= file->exec_start && native->address < file->exec_end;

	if (ruby_is_yjit(native)) {
		walk->position |= walk->position & SEEN_EXEC ? 0 : TOP_IS_COMPILED;
		return true;
	}
	if (native->binary != walk->binary)
		return false;
	walk->position |= is_exec ? SEEN_EXEC : 0;
	/* Outside the VM, as while it starts, there are only native frames to show. */
	if (native->cursor->sample->script_count > 1)
		walk->position |= HAS_METHODS;
	if (!(walk->position & HAS_METHODS))
		return false;
	if (is_exec || is_shown(walk, native->frame))
		stack_push(walk->stack, is_exec ? &placeholder : native->frame);
	walk->position = walk->position >> 32 << 32 | walk->stack->depth;
	return true;
}

static void free_process(void *data)
{
	map_free(&((struct ruby_process *)data)->heap.names);
}

static u64 find_symbol_table(const struct runtime_walk *walk, const struct ruby_heap *heap)
{
	vec_for_each(segment, &walk->binary->segments) {
		u64 start = walk->bias + segment->p_vaddr, found;

		if ((segment->p_flags & PF_W) &&
		    (found = ruby_find_symbol_table(heap, start, start + segment->p_memsz)))
			return found - walk->bias;
	}
	return 0;
}

static struct ruby_heap *heap_of(const struct runtime_walk *walk, struct process *process)
{
	static const struct attachment_type type = { sizeof(struct ruby_process),
						     .free = free_process };
	struct ruby_process *ruby = attachment_get(&process->attachments, &type, process);
	struct ruby_file *file = ruby_file_of(walk->binary);
	struct ruby_heap *heap = ruby ? &ruby->heap : NULL;

	if (!ruby)
		return NULL;
	if (heap->offsets != &file->layout.offsets || ruby->remapped_at != process->remapped_at) {
		map_free(&heap->names);
		*heap = (struct ruby_heap){ &file->layout.offsets, { process->pid } };
		ruby->remapped_at = process->remapped_at;
		file->symbol_table = file->symbol_table ?: find_symbol_table(walk, heap);
	}
	heap->symbol_table = file->symbol_table ? walk->bias + file->symbol_table : 0;
	return heap;
}

static bool ends_group(const struct script_frame *script)
{
	return script->words[RUBY_FLAGS] & RUBY_FRAME_FINISH;
}

static void push_group(struct merge *merge)
{
	while (merge->next < merge->end) {
		struct script_frame script = *merge->next;
		u64 flags = script.words[RUBY_FLAGS];

		/* YJIT stores the program counter only before some calls, so it may be stale. */
		if (merge->next++ == merge->top && (merge->walk->position & TOP_IS_COMPILED))
			script.words[RUBY_FLAGS] = (u32)flags;
		/* The other native frames are blocks written in C, which have no name. */
		if (!(flags & RUBY_FRAME_NATIVE) ||
		    (flags & RUBY_FRAME_TYPE) == RUBY_FRAME_C_METHOD)
			stack_push(merge->walk->stack,
				   ruby_frame(merge->heap, merge->walk->frames, &script));
		if (ends_group(&script))
			break;
	}
}

/* How many more groups there are than placeholders. */
static long count_surplus(const struct merge *merge, const struct stack *stack)
{
	long surplus = 0;

	for (const struct script_frame *script = merge->next; script < merge->end; script++)
		surplus += ends_group(script);
	for (size_t i = 0; i < stack->depth; i++)
		surplus -= stack->frames[i] == &placeholder;
	return surplus;
}

static void merge_frames(struct merge *merge, bool is_cut)
{
	struct stack *stack = merge->walk->stack;
	const struct frame *natives[STACK_FRAMES_MAX];
	long surplus = is_cut || stack->end == STACK_CUT ? 0 : count_surplus(merge, stack);
	size_t count = stack->depth, outermost = (u32)merge->walk->position ?: count;

	/* C code has pushed a frame, but has not called vm_exec() for it yet. */
	if (surplus == 1 && ends_group(merge->next))
		merge->next++;
	memcpy(natives, stack->frames, count * sizeof(const struct frame *));
	stack->depth = 0;
	for (size_t i = 0; i <= count; i++) {
		/* No vm_exec() runs a thread that begins with a C method. */
		while (i == outermost && merge->next < merge->end)
			push_group(merge);
		/* Native callers must not follow a gap in Ruby's frames. */
		if (i == count || (is_cut && merge->next == merge->end))
			break;
		if (natives[i] != &placeholder)
			stack_push(stack, natives[i]);
		else if (surplus++ >= 0)
			push_group(merge);
	}
}

static bool finish(struct runtime_walk *walk, struct process *process, const struct sample *sample)
{
	const struct script_frame *top = sample->script + 1;
	struct merge merge = { walk, NULL, top, top,
			       sample->script +
				       min(sample->script_count, SAMPLE_SCRIPT_FRAMES_MAX) };

	if (!sample->script_count)
		return !(walk->position & SEEN_EXEC);
	if (sample->script_count == 1)
		return !sample->script_is_cut;
	merge.heap = heap_of(walk, process);
	if (merge.heap)
		merge_frames(&merge, sample->script_is_cut);
	return merge.heap && !sample->script_is_cut;
}

const struct frame_reader ruby_frames = {
	.is_in = has_ruby,
	.read = read_frame,
	.step = ruby_step_out,
	.finish = finish,
	.describe = describe,
};
