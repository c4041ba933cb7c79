// SPDX-License-Identifier: MIT
/*
 * Unwinds stack samples as they arrive, while the process's files and heap are still as they were.
 *
 * Each step uses the file's call frame information (CFI) if that covers the instruction, which is
 * right with or without frame pointers and in a prologue too. Other code in a file is unwound by
 * its epilogue if one is found, and the rest, such as generated code, by the frame pointer.
 */
#include "stack/unwind.h"

#include "stack/epilogue.h"
#include "stack/interpreters.h"
#include "stack/kernel.h"
#include "stack/native.h"
#include "stack/packed.h"
#include "stack/perfmap.h"

#define ARM64_BL 0x25
#define START_FRAME_WORDS_MAX 32

struct unwinder {
	struct session *session;
	struct stack_sink sink;
	size_t depth;
	struct frames frames;
	struct attachments kernel_symbols;

	/* For the stack that is being unwound. */
	struct process *process;
	struct cursor cursor;
	bool is_from_cfi; /* the last step was by CFI, so the cursor is certain */
	struct stack stack;
	const struct frame *stack_frames[STACK_FRAMES_MAX];
	struct runtime_walk runtimes[FRAME_READERS_MAX]; /* one for each reader */
};

static struct native_frame locate(const struct unwinder *unwinder, u64 address)
{
	const struct region *region = process_region(unwinder->process, address,
						     unwinder->cursor.sample->record.origin.time);
	struct native_frame native = { unwinder->process, &unwinder->cursor, region,
				       region ? region->binary : NULL };

	if (native.binary)
		native.address =
			native_address(native.binary, address - region->start + region->offset);
	return native;
}

/* NULL outside all files. */
static const struct native_code *code_of(struct unwinder *unwinder,
					 const struct native_frame *native)
{
	return native->binary ? native_code(&unwinder->frames, native->binary, native->address) :
				NULL;
}

/* NULL for an address that is in no file and has no name. */
static const struct frame *name_frame(struct unwinder *unwinder, const struct native_frame *native,
				      u64 address)
{
	const char *name;

	if (native->binary)
		return code_of(unwinder, native)->frame;
	if (native->region)
		return frame_get(
			&unwinder->frames, FRAME_NATIVE,
			vdso_name(&unwinder->kernel_symbols, native->region->start, address));
	name = perf_map_find(native->process, address);
	return name ? frame_get(&unwinder->frames, FRAME_JIT, name) : NULL;
}

/* Whether the instruction before @after is a direct call of @function. */
static bool is_call_of(const struct binary *binary, u64 after, u64 function)
{
	u8 bytes[5];
	s32 operand;

	if (!binary_read(binary, after - sizeof(bytes), bytes, sizeof(bytes)))
		return false;
	memcpy(&operand, bytes + 1, sizeof(operand));
	if (binary->header.e_machine == EM_AARCH64)
		return (u32)operand ==
		       ((u32)ARM64_BL << 26 | ((function - after + 4) >> 2 & 0x3ffffff));
	return bytes[0] == X86_CALL && after + operand == function;
}

/* A link register keeps its value after the function has saved it in its frame. */
static bool is_saved_already(const struct cursor *cursor, u64 return_address)
{
	const struct link *link = HAS_LINK_REGISTER ? cursor_link(cursor) : NULL;

	return link && link->return_address == return_address;
}

/* In a function that has not set up a frame, following the frame pointer would skip its caller. */
static bool step_out_of_leaf(struct unwinder *unwinder, const struct native_frame *native)
{
	struct binary *binary = native->binary;
	struct native_frame caller;
	u64 address, function;

	if (!unwinder->cursor.is_exact || !binary ||
	    !cursor_leaf_return(&unwinder->cursor, &address) ||
	    is_saved_already(&unwinder->cursor, address))
		return false;
	caller = locate(unwinder, address);
	if (caller.binary != binary || !native_function(binary, native->address, &function) ||
	    !is_call_of(binary, caller.address, function))
		return false;
	unwinder->cursor.ip = address;
	unwinder->cursor.is_exact = false;
	return true;
}

/* A runtime's own file has generated code, which does not keep to the ABI. */
static bool keeps_to_abi(const struct unwinder *unwinder, const struct native_frame *native)
{
	array_for_each(runtime, unwinder->runtimes) {
		if (runtime->binary == native->binary)
			return false;
	}
	return native->binary;
}

static enum return_kind return_kind_of(const struct unwinder *unwinder, u64 address)
{
	struct native_frame call = locate(unwinder, address - 1);

	return call.binary ? native_return_kind(call.binary, call.address + 1) :
			     RETURN_WITHOUT_CALL;
}

static bool step_out_by_epilogue(struct unwinder *unwinder, const struct native_frame *native)
{
	struct cursor caller = unwinder->cursor;

	if (!keeps_to_abi(unwinder, native) ||
	    !step_by_epilogue(&caller, native->binary, native->address + !caller.is_exact) ||
	    return_kind_of(unwinder, caller.ip) == RETURN_WITHOUT_CALL)
		return false;
	unwinder->cursor = caller;
	return true;
}

/*
 * The function that calls main(), or a thread's function, never returns and so has no epilogue. It
 * is recognised by the first return address above it, which leads to _start or clone().
 */
static bool step_out_to_entry(struct unwinder *unwinder, const struct native_frame *native)
{
	struct cursor *cursor = &unwinder->cursor;
	enum return_kind kind = RETURN_WITHOUT_CALL;
	u64 at = cursor->registers[DWARF_SP], address = 0;

	/* A runtime's file has that function if it is linked statically. */
	if (!native->binary || (!keeps_to_abi(unwinder, native) && cursor_link(cursor)))
		return false;
	for (int i = 0; i < START_FRAME_WORDS_MAX && kind == RETURN_WITHOUT_CALL &&
			cursor_read(cursor, at, &address);
	     i++, at += sizeof(address))
		kind = return_kind_of(unwinder, address);
	if (kind != RETURN_TO_ENTRY)
		return false;
	cursor->ip = address;
	cursor->is_exact = false;
	cursor->registers[DWARF_SP] = at;
	return true;
}

static enum step step_without_cfi(struct unwinder *unwinder, const struct native_frame *native)
{
	const struct native_code *code = code_of(unwinder, native);
	enum step step;

	if (code && !unwinder->cursor.is_exact && code->next == RETURN_TO_ENTRY)
		return STEP_AT_ROOT;
	if (step_out_by_epilogue(unwinder, native) || step_out_of_leaf(unwinder, native) ||
	    step_out_to_entry(unwinder, native))
		return STEP_DONE;
	step = step_by_frame_pointer(&unwinder->cursor);
	/* A frame pointer of 0 proves nothing in generated code, or where x86-64 code omits it. */
	return step == STEP_AT_ROOT && (!native->region || !HAS_LINK_REGISTER) ? STEP_FAILED : step;
}

/* False if nothing suggests that this is code, which means that the last step went wrong. */
static bool push_frames(struct unwinder *unwinder, const struct native_frame *native)
{
	const struct native_code *code = code_of(unwinder, native);

	/* What was inlined is inside the function, and so inside any script that it runs. */
	for (size_t i = 0; code && i < code->inlined_count; i++)
		stack_push(&unwinder->stack, code->inlined[i]);
	array_for_each(runtime, unwinder->runtimes) {
		if (runtime->binary && runtime->reader->read(runtime, native))
			return true;
	}
	if (!native->frame && !unwinder->cursor.is_exact && !cursor_is_at_frame(&unwinder->cursor))
		return false;
	stack_push(&unwinder->stack,
		   native->frame ?: frame_get(&unwinder->frames, FRAME_UNKNOWN, "[unknown]"));
	return true;
}

static enum step step_out(struct unwinder *unwinder, const struct native_frame *native,
			  Dwarf_Frame *cfi)
{
	enum step step;

	array_for_each(runtime, unwinder->runtimes) {
		if (runtime->binary && runtime->reader->step &&
		    runtime->reader->step(runtime, native, &unwinder->cursor, &step))
			return step;
	}
	unwinder->is_from_cfi = cfi;
	return cfi ? step_by_cfi(&unwinder->cursor, cfi) : step_without_cfi(unwinder, native);
}

/*
 * makecontext() and its like begin a stack with the address of a function, as if that had called.
 * It is the outermost frame.
 */
static bool push_planted_frame(struct unwinder *unwinder)
{
	struct native_frame native = locate(unwinder, unwinder->cursor.ip);
	Dwarf_Frame *cfi = native.binary ? native_cfi(native.binary, native.address) : NULL;
	Dwarf_Addr start = 0;

	if (!cfi)
		return false;
	dwarf_frame_info(cfi, &start, NULL, NULL);
	free(cfi);
	if (start == native.address)
		stack_push(&unwinder->stack, code_of(unwinder, &native)->frame);
	return start == native.address;
}

/* Go's frames are left to its reader, because its CFI does not know where it switches stacks. */
static Dwarf_Frame *find_cfi(struct unwinder *unwinder, const struct native_frame *native,
			     u64 address)
{
	if (!native->binary)
		return native->region ?
			       vdso_cfi(&unwinder->kernel_symbols, native->region->start, address) :
			       NULL;
	return code_of(unwinder, native)->go.role == GO_NONE ?
		       native_cfi(native->binary, native->address) :
		       NULL;
}

static enum step push_and_step(struct unwinder *unwinder)
{
	/* A call may be the last instruction of its function, so look before the return address. */
	u64 address = unwinder->cursor.ip - !unwinder->cursor.is_exact;
	struct native_frame native = locate(unwinder, address);
	const struct native_code *code = code_of(unwinder, &native);
	enum return_kind kind = code && !unwinder->cursor.is_exact ? code->next : RETURN_FROM_CALL;
	enum step step = STEP_FAILED;
	Dwarf_Frame *cfi;

	if (kind == RETURN_FROM_SIGNAL ||
	    (code && unwinder->cursor.is_exact && code->is_in_sigreturn)) {
		stack_push(&unwinder->stack,
			   frame_get(&unwinder->frames, FRAME_NATIVE, "[signal]"));
		return step_by_signal_context(&unwinder->cursor);
	}
	if (kind == RETURN_WITHOUT_CALL && unwinder->is_from_cfi && push_planted_frame(unwinder))
		return STEP_AT_ROOT;
	cfi = find_cfi(unwinder, &native, address);
	native.frame = name_frame(unwinder, &native, address);
	native.has_cfi = cfi;
	unwinder->is_from_cfi = false;
	if (push_frames(unwinder, &native))
		step = step_out(unwinder, &native, cfi);
	free(cfi);
	return step;
}

static void begin_walk(struct unwinder *unwinder, struct runtime_walk *runtime)
{
	*runtime =
		(struct runtime_walk){ runtime->reader, NULL, &unwinder->frames, &unwinder->stack };
	runtime->binary = runtime_file(unwinder->process, runtime->reader, &runtime->bias);
	/* An interpreter's own lines and inlined functions would bury those of its scripts. */
	if (runtime->binary && !runtime->reader->is_compiled)
		native_ignore_dwarf(runtime->binary);
}

static enum stack_end walk_user(struct unwinder *unwinder, const struct sample *sample)
{
	enum step step = STEP_DONE;
	u64 reached;

	for (size_t i = 0; i < FRAME_READERS_MAX && unwinder->runtimes[i].reader; i++)
		begin_walk(unwinder, &unwinder->runtimes[i]);
	cursor_init(&unwinder->cursor, sample);
	unwinder->is_from_cfi = false;
	while (step == STEP_DONE && unwinder->stack.end != STACK_CUT)
		step = push_and_step(unwinder);
	array_for_each(runtime, unwinder->runtimes) {
		runtime->is_at_root = step == STEP_AT_ROOT;
		if (runtime->binary && runtime->reader->finish &&
		    !runtime->reader->finish(runtime, unwinder->process, sample))
			step = STEP_FAILED;
	}
	if (sample->script_count == SAMPLE_SCRIPT_FRAMES_MAX && sample->script_is_cut)
		return STACK_CUT;
	if (step == STEP_AT_ROOT || unwinder->stack.end == STACK_CUT)
		return unwinder->stack.end;
	reached = unwinder->cursor.registers[DWARF_SP] - sample->registers[REGISTER_SP];
	return sample->is_cut && reached > sample->size / 2 ? STACK_CUT : STACK_BROKEN;
}

static void unwind(void *context, const struct record *record, size_t size __maybe_unused,
		   const struct site *site __maybe_unused)
{
	const struct sample *sample = sample_of(record);
	struct unwinder *unwinder = context;
	const struct frame **frames = unwinder->stack_frames;
	size_t depth = min(sample->kernel_depth, SAMPLE_KERNEL_DEPTH);
	struct stack *stack = &unwinder->stack;

	for (size_t i = 0; i < depth; i++)
		frames[i] =
			frame_get(&unwinder->frames, FRAME_KERNEL,
				  kernel_name(&unwinder->kernel_symbols, sample->kernel[i] - !!i));
	if (depth == SAMPLE_KERNEL_DEPTH)
		frames[depth - 1] = frame_get(&unwinder->frames, FRAME_MARK, "[cut]");
	*stack = (struct stack){ STACK_WHOLE,
				 depth,
				 depth + unwinder->depth,
				 frames,
				 record->kind & SAMPLE_TIMED,
				 record->kind & SAMPLE_DENSE };
	unwinder->process = process_find(unwinder->session, (pid_t)record->origin.pid);
	stack->end = unwinder->process ? walk_user(unwinder, sample) : STACK_BROKEN;
	if (stack->end != STACK_WHOLE)
		frames[stack->depth++] = frame_get(&unwinder->frames, FRAME_MARK,
						   stack->end == STACK_CUT ? "[cut]" : "[broken]");
	unwinder->sink.take(unwinder->sink.context, &record->origin, stack);
}

static void free_unwinder(void *context)
{
	struct unwinder *unwinder = context;

	attachments_free(&unwinder->kernel_symbols);
	frames_free(&unwinder->frames);
}

void unwinder_add(struct session *session, const struct frame_reader *const *readers, size_t depth,
		  struct stack_sink sink)
{
	static const struct consumer_type type = { .record = unwind, .free = free_unwinder };
	struct unwinder *unwinder = consumer_new(session, &type, sizeof(*unwinder));

	if (!unwinder)
		return;
	*unwinder = (struct unwinder){ session, sink, depth };
	for (size_t i = 0; i < FRAME_READERS_MAX && readers[i]; i++)
		unwinder->runtimes[i].reader = readers[i];
	session->stack_taker = unwinder;
	interpreters_add(session, readers);
}
