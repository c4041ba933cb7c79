// SPDX-License-Identifier: MIT
/*
 * Each step goes by the file's .eh_frame if that covers the instruction, which is right with or
 * without frame pointers and in a prologue too. Generated code and Go have no such tables, and go
 * by the frame pointer.
 */
#include "stack/unwind.h"

#include "stack/cursor.h"
#include "stack/kernel.h"

#define X86_CALL 0xe8
#define ARM64_BL 0x25

struct walk {
	struct cursor cursor;
	struct space *space;
	const struct v8_layout *v8;
	struct stack *stack;
	size_t limit;
	bool is_full;
};

static void add(struct walk *walk, const struct frame *frame)
{
	walk->is_full = walk->stack->depth == walk->limit;
	if (!walk->is_full)
		walk->stack->frames[walk->stack->depth++] = frame;
}

static struct place locate(const struct walk *walk, u64 address)
{
	return space_locate(walk->space, address, walk->cursor.sample->record.origin.time);
}

static void hint_at_perf_map(const struct space *space)
{
	if (!space->perf_map.size && space_maps(space, "libjvm.so"))
		log_warn_once(
			"Java frames have no names; run jcmd %d Compiler.perfmap, and for their callers start Java with -XX:+PreserveFramePointer",
			space->pid);
}

/* NULL for an address that nothing explains. */
static const struct frame *name_place(struct walk *walk, const struct place *place, u64 address)
{
	const char *name;

	if (place->region)
		return place->image ? image_frame(place->image, place->address) :
				      frame_get(FRAME_NATIVE, "[vdso]");
	name = perf_map_find(&walk->space->perf_map, walk->space->pid, address);
	if (!name)
		hint_at_perf_map(walk->space);
	return name ? frame_get(FRAME_JIT, "%s", name) : NULL;
}

/* Whether the instruction before @after is a direct call of @function. */
static bool is_call_of(const struct binary *binary, u64 after, u64 function)
{
	u8 bytes[5];
	s32 operand;

	if (!function || !binary_read(binary, after - sizeof(bytes), bytes, sizeof(bytes)))
		return false;
	memcpy(&operand, bytes + 1, sizeof(operand));
	if (binary->header.e_machine == EM_AARCH64)
		return (u32)operand ==
		       ((u32)ARM64_BL << 26 | ((function - after + 4) >> 2 & 0x3ffffff));
	return bytes[0] == X86_CALL && after + operand == function;
}

/* A link register keeps its value after the function has put it in a frame. */
static bool is_saved_already(const struct cursor *cursor, u64 return_address)
{
	const struct link *link = HAS_LINK_REGISTER ? cursor_link(cursor) : NULL;

	return link && link->return_address == return_address;
}

/* A function with no frame, yet or at all, would hide its caller from the frame pointer. */
static bool step_out_of_leaf(struct walk *walk, const struct place *place)
{
	struct place caller;
	u64 address;

	if (!walk->cursor.is_exact || !place->image ||
	    !cursor_leaf_return(&walk->cursor, &address) ||
	    is_saved_already(&walk->cursor, address))
		return false;
	caller = locate(walk, address);
	if (caller.image != place->image ||
	    !is_call_of(caller.image->binary, caller.address,
			image_function(place->image, place->address)))
		return false;
	walk->cursor.ip = address;
	walk->cursor.is_exact = false;
	return true;
}

/* V8 runs a function in generated code, or in its interpreter, which is among its own built-ins. */
static bool add_javascript(struct walk *walk, const struct place *place, const struct frame *native)
{
	const struct link *link = walk->v8 ? cursor_link(&walk->cursor) : NULL;
	const struct frame *frame;

	if (!link || !link->function_words[0] ||
	    (place->region && (!place->image || !image_v8(place->image))))
		return false;
	frame = v8_frame(&walk->space->v8, walk->v8, link->function_words);
	if (frame)
		add(walk, frame);
	else if (!native)
		add(walk, frame_get(FRAME_UNKNOWN, "[JavaScript]"));
	return frame || !native;
}

static enum step step_without_rules(struct walk *walk, const struct place *place,
				    const struct frame *frame)
{
	bool is_generated = !place->region;
	enum step step;

	if (!add_javascript(walk, place, frame))
		add(walk, frame ?: frame_get(FRAME_UNKNOWN, "[unknown]"));
	if (step_out_of_leaf(walk, place))
		return STEP_DONE;
	step = step_by_frame_pointer(&walk->cursor);
	/* No thread begins in generated code; there the register just happened to be 0. */
	return step == STEP_AT_ROOT && is_generated ? STEP_FAILED : step;
}

static enum step add_and_step(struct walk *walk)
{
	/* A call may be the last instruction of its function. */
	u64 address = walk->cursor.ip - !walk->cursor.is_exact;
	struct place place = locate(walk, address);
	const struct frame *frame = name_place(walk, &place, address);
	Dwarf_Frame *rules = place.image ? image_rules(place.image, place.address) : NULL;
	enum step step;

	/* With no reason to think that it is code, the last step has gone astray. */
	if (!frame && !walk->cursor.is_exact && !cursor_is_at_frame(&walk->cursor))
		return STEP_FAILED;
	if (!rules)
		return step_without_rules(walk, &place, frame);
	add(walk, frame);
	step = step_by_rules(&walk->cursor, rules);
	free(rules);
	return step;
}

static enum stack_end walk_user(struct walk *walk)
{
	const struct sample *sample = walk->cursor.sample;
	enum step step = STEP_DONE;
	u64 reached;

	while (step == STEP_DONE && !walk->is_full)
		step = add_and_step(walk);
	if (step == STEP_AT_ROOT && !walk->is_full)
		return STACK_WHOLE;
	reached = walk->cursor.registers[DWARF_SP] - sample->registers[REGISTER_SP];
	if (walk->is_full || (sample->is_cut && reached > sample->size / 2))
		return STACK_CUT;
	return STACK_BROKEN;
}

void unwind(const struct sample *sample, struct space *space, size_t depth, struct stack *stack)
{
	struct walk walk = { .space = space, .v8 = space ? space_v8(space) : NULL, .stack = stack };

	for (stack->depth = 0; stack->depth < min(sample->kernel_depth, SAMPLE_KERNEL_DEPTH);
	     stack->depth++)
		stack->frames[stack->depth] =
			kernel_frame(sample->kernel[stack->depth] - !!stack->depth);
	if (stack->depth == SAMPLE_KERNEL_DEPTH)
		stack->frames[stack->depth - 1] = frame_get(FRAME_MARK, "[cut]");
	walk.limit = stack->depth + depth;
	cursor_init(&walk.cursor, sample);
	stack->end = space ? walk_user(&walk) : STACK_BROKEN;
	if (stack->end != STACK_WHOLE)
		stack->frames[stack->depth++] =
			frame_get(FRAME_MARK, stack->end == STACK_CUT ? "[cut]" : "[broken]");
}
