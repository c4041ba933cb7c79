// SPDX-License-Identifier: MIT
/*
 * Replaces each native frame of PHP's interpreter, execute_ex(), with the PHP frames that it runs.
 *
 * Those frames are a *run*. A callback, a generator or a destructor begins a new run, in a new call
 * of execute_ex(). PHP links a run's first frame just before that call and unlinks it just before
 * the return, so the innermost run may lack its native frame, or the reverse. The unwinder's pass
 * therefore only leaves placeholders, and finish() pairs them with the runs from the root inwards.
 */
#include "bpf/runtime/kinds.h"
#include "process/maps.h"
#include "runtime/php/build.h"
#include "runtime/php/names.h"
#include "runtime/php/regex.h"
#include "stack/native.h"
#include "stack/reader.h"

/* The usual "hybrid" interpreter has its handlers inside execute_ex(). Others have a short loop. */
#define HYBRID_SIZE_MIN 4096

static const struct frame interpreted, compiled; /* the placeholders */

struct jit_buffer {
	u64 start, end;
};

static bool has_php(struct binary *binary)
{
	return php_build_of(binary);
}

static int describe(struct process *process __maybe_unused, struct binary *binary, u64 bias,
		    struct interpreter *interpreter)
{
	const struct php_build *build = php_build_of(binary);
	struct php_interpreter php = { bias + build->globals, *build->layout };

	_Static_assert(sizeof(php) <= sizeof(interpreter->layout), "it must fit");
	interpreter->kind = INTERPRETER_PHP;
	memcpy(interpreter->layout, &php, sizeof(php));
	return 0;
}

/* Opcache's generated code is in shared memory. That of regular expressions is private. */
static int note_jit_buffer(const struct mapping *mapping, void *data)
{
	if (!starts_with(mapping->path, "/dev/zero") &&
	    !starts_with(mapping->path, "/anon_hugepage"))
		return 0;
	*(struct jit_buffer *)data = (struct jit_buffer){ mapping->start, mapping->end };
	return 1;
}

static void find_jit_buffer(void *buffer, void *process)
{
	maps_each(((struct process *)process)->pid, note_jit_buffer, buffer);
}

static bool is_compiled(const struct native_frame *native)
{
	static const struct attachment_type type = { sizeof(struct jit_buffer), find_jit_buffer };
	const struct jit_buffer *buffer;

	/* The buffer is looked for only once. PHP maps it before it runs a script. */
	if (native->region || !native->cursor->sample->script_count)
		return false;
	buffer = attachment_get(&native->process->attachments, &type, native->process);
	return buffer && native->cursor->ip >= buffer->start && native->cursor->ip < buffer->end;
}

static bool read_frame(struct runtime_walk *walk, const struct native_frame *native)
{
	const struct php_build *build = php_build_of(walk->binary);

	if (native->binary == walk->binary &&
	    native->address - build->execute < build->execute_size)
		stack_push(walk->stack, &interpreted);
	else if (is_compiled(native))
		stack_push(walk->stack, &compiled);
	else
		return false;
	return true;
}

/* On x86-64 the hybrid interpreter jumps to compiled code, which stays in execute_ex()'s frame. */
static enum step step_out_of_compiled(struct binary *binary, struct cursor *cursor)
{
	const struct php_build *build = php_build_of(binary);
	Dwarf_Frame *rules = NULL;
	bool is_done;

	if (binary->header.e_machine == EM_X86_64 && build->execute_size >= HYBRID_SIZE_MIN)
		rules = native_cfi(binary, build->execute + build->execute_size / 2);
	is_done = rules && step_by_cfi(cursor, rules) == STEP_DONE;
	free(rules);
	return is_done ? STEP_DONE : STEP_FAILED;
}

/* The native stack of a fiber begins in this function, which has no CFI to say so. */
static bool is_fiber_entry(const struct runtime_walk *walk, const struct native_frame *native)
{
	return native->binary == walk->binary && !native->cursor->is_exact && native->frame &&
	       streq(native->frame->function, "make_fcontext");
}

/* A compiled regular expression keeps data in the frame pointer, which can look like a chain. */
static bool is_regex(const struct native_frame *native)
{
	return !native->region && !native->frame && native->cursor->sample->script_count;
}

static bool step(struct runtime_walk *walk, const struct native_frame *native,
		 struct cursor *cursor, enum step *result)
{
	if (is_compiled(native))
		*result = step_out_of_compiled(walk->binary, cursor);
	else if (is_fiber_entry(walk, native))
		*result = STEP_AT_ROOT;
	else if (is_regex(native))
		*result = php_step_out_of_regex(native->process, cursor) ? STEP_DONE : STEP_FAILED;
	else
		return false;
	return true;
}

static const struct php_frame *frame_at(const struct sample *sample, size_t index)
{
	return (const struct php_frame *)&sample->script[index];
}

static size_t frame_count(const struct sample *sample)
{
	return min(sample->script_count, SAMPLE_SCRIPT_FRAMES_MAX);
}

/* A fiber has a native stack of its own. Its PHP frames end with a nameless internal function. */
static bool is_fiber_root(const struct php_frame *frame)
{
	return (frame->flags & PHP_IS_INTERNAL) && !frame->strings[PHP_FUNCTION];
}

/* How many more runs there are on this native stack than placeholders. */
static int count_extra_runs(const struct sample *sample, const struct stack *stack)
{
	int count = 0;

	for (size_t i = 0; i < frame_count(sample) && !is_fiber_root(frame_at(sample, i)); i++)
		count += !!(frame_at(sample, i)->flags & PHP_IS_TOP);
	for (size_t i = 0; i < stack->depth; i++)
		count -= stack->frames[i] == &interpreted || stack->frames[i] == &compiled;
	return count;
}

/* Pushes the next run. Compiled code does not keep track of its line until it makes a call. */
static void push_run(struct runtime_walk *walk, const struct php_source *source, bool is_compiled)
{
	while (walk->position < frame_count(source->sample)) {
		bool has_line = !is_compiled || walk->position;
		const struct php_frame *frame = frame_at(source->sample, walk->position++);

		if (!is_fiber_root(frame))
			stack_push(walk->stack,
				   php_name(source, frame, has_line ? frame->line : 0));
		if (frame->flags & PHP_IS_TOP)
			break;
	}
}

static void merge(struct runtime_walk *walk, const struct php_source *source, int extra_runs)
{
	const struct frame *natives[STACK_FRAMES_MAX];
	struct stack *stack = walk->stack;
	size_t count = stack->depth;

	memcpy(natives, stack->frames, count * sizeof(const struct frame *));
	stack->depth = 0;
	for (size_t i = 0; i < count; i++) {
		if (natives[i] != &interpreted && natives[i] != &compiled) {
			stack_push(stack, natives[i]);
		} else if (extra_runs < 0 || walk->position == frame_count(source->sample)) {
			stack_push(stack, frame_get(walk->frames, FRAME_NATIVE, "execute_ex"));
			extra_runs++;
		} else {
			for (; extra_runs > 0; extra_runs--)
				push_run(walk, source, false);
			push_run(walk, source, natives[i] == &compiled);
			/* The native callers do not belong directly under a run that is cut. */
			if (source->sample->script_is_cut &&
			    walk->position == frame_count(source->sample))
				return;
		}
	}
}

static bool finish(struct runtime_walk *walk, struct process *process, const struct sample *sample)
{
	static const struct attachment_type names_type = { sizeof(struct php_names),
							   .free = php_names_free };
	struct php_names uncached = {};
	struct php_source source = {
		sample,
		{ process->pid },
		attachment_get(&walk->binary->attachments, &names_type, NULL) ?: &uncached,
		walk->frames
	};
	int extra_runs = walk->is_at_root && !sample->script_is_cut ?
				 count_extra_runs(sample, walk->stack) :
				 0;

	/* Leave out a function that is linked, but has not been entered yet. */
	if (extra_runs > 0 && (frame_at(sample, 0)->flags & PHP_IS_TOP)) {
		walk->position++;
		extra_runs--;
	}
	merge(walk, &source, extra_runs);
	/* What is left is beyond a break in the native stack, or has resumed a fiber. */
	while (walk->position < frame_count(sample))
		push_run(walk, &source, false);
	php_names_free(&uncached);
	return !sample->script_is_cut;
}

const struct frame_reader php_frames = {
	.is_in = has_php,
	.read = read_frame,
	.step = step,
	.finish = finish,
	.describe = describe,
};
