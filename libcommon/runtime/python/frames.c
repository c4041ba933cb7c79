// SPDX-License-Identifier: MIT
/*
 * Merges CPython's frames into the native stack. Each run of them (see python_layout.h) replaces
 * the native frame that holds its anchor. That works in a stripped build too, where parts of the
 * interpreter's C function have no symbol. A run with no anchor goes by that function's name.
 */
#include <stdlib.h>

#include "bpf/runtime/kinds.h"
#include "runtime/python/code.h"
#include "stack/native.h"
#include "stack/reader.h"

#define EVAL_FUNCTION "_PyEval_EvalFrameDefault"

static void free_cache(void *cache)
{
	map_free(cache);
}

static bool is_python(struct binary *binary)
{
	return python_build_of(binary);
}

static u32 minor_of(const struct runtime_walk *walk)
{
	return python_build_of(walk->binary)->layout.minor;
}

/* Pushes the sample's Python frames from the walk's position up to @end. */
static void push_until(struct runtime_walk *walk, const struct process *process,
		       const struct sample *sample, size_t end)
{
	static const struct attachment_type cache = { sizeof(struct map), .free = free_cache };
	struct python_heap heap = { python_build_of(walk->binary),
				    { process->pid },
				    walk->frames,
				    attachment_get(&walk->binary->attachments, &cache, NULL) };

	while (heap.cache && walk->position < end && walk->stack->end != STACK_CUT) {
		const struct frame *frame = python_frame(&heap, &sample->script[walk->position++]);

		if (frame)
			stack_push(walk->stack, frame);
	}
	/* The native callers would hide that Python frames are missing in between. */
	if (walk->position == SAMPLE_SCRIPT_FRAMES_MAX && sample->script_is_cut)
		walk->stack->end = STACK_CUT;
}

/*
 * How many of the sample's Python frames to trust. The interpreter publishes a new run just before
 * it fills it in, and a walk at that moment follows stale pointers and finds no anchor.
 */
static size_t script_count(const struct runtime_walk *walk, const struct sample *sample)
{
	size_t count = min(sample->script_count, SAMPLE_SCRIPT_FRAMES_MAX);

	if (minor_of(walk) == 9 || count == SAMPLE_SCRIPT_FRAMES_MAX)
		return count;
	while (count && !sample->script[count - 1].words[PYTHON_ANCHOR])
		count--;
	return count;
}

/* The index of the outermost frame of the next run. */
static size_t last_of_run(const struct runtime_walk *walk, const struct sample *sample)
{
	size_t last = walk->position;
	size_t end = minor_of(walk) == 9 ? 0 : script_count(walk, sample);

	while (last + 1 < end && !sample->script[last].words[PYTHON_ANCHOR])
		last++;
	return last;
}

static bool frame_holds(const struct native_frame *native, u64 address)
{
	struct cursor caller = *native->cursor;
	Dwarf_Frame *cfi;
	bool holds;

	if (address < caller.registers[DWARF_SP])
		return false;
	cfi = native_cfi(native->binary, native->address);
	holds = cfi && step_by_cfi(&caller, cfi) == STEP_DONE &&
		address < caller.registers[DWARF_SP];
	free(cfi);
	return holds;
}

static bool is_eval(const struct native_frame *native)
{
	return starts_with(native->frame->function, EVAL_FUNCTION);
}

/* Whether a frame of the interpreter only passes a call on. */
static bool is_call_machinery(const struct frame *frame)
{
	static const char *const parts[] = { "PyEval_", "ectorcall", "Call",	"_call",
					     "call_",	"fastcall",  "gen_send" };

	array_for_each(part, parts) {
		if (strstr(frame->function, *part))
			return true;
	}
	return false;
}

/*
 * Between Python functions, the interpreter's nameless frames and call machinery are only noise.
 * Above the innermost one, every frame tells what takes the time.
 */
static bool is_hidden(const struct runtime_walk *walk, const struct native_frame *native)
{
	if (!walk->position)
		return false;
	if (native->frame->kind == FRAME_UNKNOWN)
		return walk->position < script_count(walk, native->cursor->sample);
	return is_call_machinery(native->frame);
}

/*
 * In 3.9, one call of the interpreter too many means that the innermost had not yet linked its
 * Python frame, or had unlinked it. Each Python frame then belongs to the next call outward.
 */
static void shift_outward(struct runtime_walk *walk, const struct frame *eval)
{
	const struct frame *unknown = frame_get(walk->frames, FRAME_UNKNOWN, "[Python]");
	const struct frame *carried = eval;

	for (size_t i = 0; i < walk->stack->depth; i++) {
		const struct frame *frame = walk->stack->frames[i];

		if (frame->kind == FRAME_PYTHON || frame == unknown) {
			walk->stack->frames[i] = carried;
			carried = frame;
		}
	}
	stack_push(walk->stack, carried);
}

static bool read_frame(struct runtime_walk *walk, const struct native_frame *native)
{
	const struct sample *sample = native->cursor->sample;

	if (native->binary != walk->binary || !native->frame)
		return false;
	if (walk->position < script_count(walk, sample)) {
		size_t last = last_of_run(walk, sample);
		u64 anchor = sample->script[last].words[PYTHON_ANCHOR];

		if (anchor ? frame_holds(native, anchor) : is_eval(native)) {
			push_until(walk, native->process, sample, last + 1);
			return true;
		}
	} else if (minor_of(walk) == 9 && !sample->script_is_cut && is_eval(native)) {
		shift_outward(walk, native->frame);
		return true;
	}
	return is_hidden(walk, native);
}

static bool finish(struct runtime_walk *walk, struct process *process, const struct sample *sample)
{
	bool is_whole = walk->position == sample->script_count && !sample->script_is_cut;

	push_until(walk, process, sample, script_count(walk, sample));
	return is_whole;
}

static int describe(struct process *process, struct binary *binary, u64 bias,
		    struct interpreter *interpreter)
{
	struct python_layout layout = python_build_of(binary)->layout;
	bool has_started;

	_Static_assert(sizeof(layout) <= sizeof(interpreter->layout), "the layout must fit");
	layout.runtime += bias;
	has_started = python_find_slot(&(struct memory){ process->pid }, &layout);
	interpreter->kind = INTERPRETER_PYTHON;
	memcpy(interpreter->layout, &layout, sizeof(layout));
	return has_started ? 0 : -EINPROGRESS;
}

const struct frame_reader python_frames = {
	.is_in = is_python, .read = read_frame, .finish = finish, .describe = describe
};
