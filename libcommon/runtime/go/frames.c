// SPDX-License-Identifier: MIT
/*
 * Unwinds Go's frames by the sizes in its function table, and goes on from a thread's system stack
 * to its goroutine, whose return addresses bpf/runtime/go.h has copied.
 */
#include "bpf/runtime/go.h"
#include "bpf/runtime/kinds.h"
#include "probe/golang.h"
#include "stack/native.h"
#include "stack/reader.h"

#define NEWEST_KNOWN 26
#define FIRST_WITHOUT_GOBUF_RET 25

/* The walker is not run here. */
static bool walk_read(const struct walk *walk __maybe_unused, void *to __maybe_unused,
		      __u32 size __maybe_unused, __u64 from __maybe_unused)
{
	return false;
}

static void read_version(void *version, void *binary)
{
	*(unsigned int *)version = binary_is_native(binary) ? go_version(binary) : 0;
}

static unsigned int version_of(struct binary *binary)
{
	static const struct attachment_type type = { sizeof(unsigned int), read_version };
	const unsigned int *version = attachment_get(&binary->attachments, &type, binary);

	return version ? *version : 0;
}

static bool is_in(struct binary *binary)
{
	return version_of(binary);
}

static int describe(struct process *process __maybe_unused, struct binary *binary,
		    u64 bias __maybe_unused, struct interpreter *interpreter)
{
	static const struct go_offsets older = { 192, 104 }, newer = { 184, 96 };
	unsigned int version = version_of(binary);

	if (version > NEWEST_KNOWN) {
		log_warn_once(
			"Go 1.%u is newer than this tool, so work in its runtime may show as [broken]",
			version);
		return -ENOTSUP;
	}
	interpreter->kind = INTERPRETER_GO;
	memcpy(interpreter->layout, version < FIRST_WITHOUT_GOBUF_RET ? &older : &newer,
	       sizeof(older));
	return 0;
}

/* The unwinder names Go's frames as it does native ones. */
static bool read_nothing(struct runtime_walk *walk __maybe_unused,
			 const struct native_frame *native __maybe_unused)
{
	return false;
}

static enum step return_to(struct cursor *cursor, u64 address)
{
	cursor->ip = address;
	cursor->is_exact = false;
	return STEP_DONE;
}

/*
 * On the goroutine's stack, the walk's position says which return address is next: 1 is the one of
 * a function that has no frame, and those from 2 on are the ones of the frame pointers.
 */
static enum step step_in_goroutine(struct runtime_walk *walk, struct cursor *cursor)
{
	const struct sample *sample = cursor->sample;
	u64 index = walk->position++ - 1;

	if (index >= min(sample->script_count, SAMPLE_SCRIPT_FRAMES_MAX))
		return STEP_FAILED;
	return return_to(cursor, sample->script[index].words[index ? 0 : GO_LEAF_RETURN]);
}

/* A function calls morestack before it has a frame. The scheduler may have let go of it since. */
static enum step step_out_of_morestack(struct runtime_walk *walk, struct cursor *cursor)
{
	u64 stopped_at = cursor->sample->script[0].words[GO_SAVED_PC];
	const struct native_code *code;

	if (!cursor->sample->script_count)
		return STEP_FAILED;
	code = native_code(walk->frames, walk->binary, stopped_at - 1 - walk->bias);
	if (code->go.role != GO_PLAIN || code->go.size)
		return STEP_AT_ROOT;
	walk->position = 1;
	return return_to(cursor, stopped_at);
}

/* The frame pointer survives a switch of stacks, so it tells whether the goroutine stopped here. */
static bool has_left_goroutine(const struct cursor *cursor)
{
	return cursor->sample->script_count && (cursor->known >> DWARF_FP & 1) &&
	       cursor->registers[DWARF_FP] &&
	       cursor->registers[DWARF_FP] == cursor->sample->script[0].words[GO_SAVED_FP];
}

/* Go saves the frame pointer right below the return address, in any function that has a frame. */
static enum step step_on_x86(struct cursor *cursor, u32 size)
{
	u64 *registers = cursor->registers, return_at = registers[DWARF_SP] + size, address;
	u64 saved_at = return_at - sizeof(u64);

	if (!cursor_read(cursor, return_at, &address))
		return STEP_FAILED;
	if (size && (!cursor->is_exact || registers[DWARF_FP] == saved_at))
		cursor_read(cursor, saved_at, &registers[DWARF_FP]);
	registers[DWARF_SP] = return_at + sizeof(u64);
	cursor->known = 1ULL << DWARF_FP | 1ULL << DWARF_SP;
	return return_to(cursor, address);
}

/* While a function has its frame, the frame pointer is one word below the stack pointer. */
static enum step step_on_arm64(struct cursor *cursor, u32 size)
{
	const u64 *registers = cursor->registers;

	if (cursor->is_exact && (cursor->known >> DWARF_LINK & 1) &&
	    (!size || registers[DWARF_FP] != registers[DWARF_SP] - sizeof(u64)))
		return return_to(cursor, registers[DWARF_LINK]);
	return step_by_frame_pointer(cursor) == STEP_DONE ? STEP_DONE : STEP_FAILED;
}

static enum step step_out(struct runtime_walk *walk, struct go_frame frame, struct cursor *cursor)
{
	if (frame.role == GO_OUTERMOST)
		return STEP_AT_ROOT;
	if (walk->position)
		return step_in_goroutine(walk, cursor);
	if (frame.role == GO_MORESTACK)
		return cursor->is_exact ? STEP_FAILED : step_out_of_morestack(walk, cursor);
	if (frame.role == GO_SYSTEM_STACK && has_left_goroutine(cursor)) {
		walk->position = frame.size ? 2 : 1;
		return step_in_goroutine(walk, cursor);
	}
	if (frame.role == GO_SYSTEM_STACK || frame.role == GO_MOVES_POINTER)
		return frame.size && step_by_frame_pointer(cursor) == STEP_DONE ? STEP_DONE :
										  STEP_FAILED;
	return HAS_LINK_REGISTER ? step_on_arm64(cursor, frame.size) :
				   step_on_x86(cursor, frame.size);
}

static bool step(struct runtime_walk *walk, const struct native_frame *native,
		 struct cursor *cursor, enum step *result)
{
	struct go_frame frame = { GO_NONE };

	if (native->binary)
		frame = native_code(walk->frames, native->binary, native->address)->go;
	if (frame.role == GO_NONE) {
		*result = STEP_FAILED;
		return walk->position;
	}
	*result = step_out(walk, frame, cursor);
	if (frame.role == GO_INJECTED) {
		cursor->is_exact = true;
		cursor->known &= ~(1ULL << DWARF_LINK);
	}
	return true;
}

const struct frame_reader go_frames = { .is_compiled = true,
					.is_in = is_in,
					.read = read_nothing,
					.step = step,
					.describe = describe };
