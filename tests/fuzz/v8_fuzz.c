// SPDX-License-Identifier: MIT
/*
 * The input is a heap at address 0. It begins with a struct v8_place, and ends with a struct
 * v8_code whose last word is an offset into that code.
 */
#include "fuzz.h"
#include "runtime/v8/deopt.h"
#include "runtime/v8/names.h"
#include "runtime/v8/places.h"

#define PAGE 4096

static const uint8_t *memory;
static size_t memory_size;

/* The rest of the last page reads as zeroes. */
static bool read_memory(u64 address, void *to, size_t size)
{
	size_t end = (memory_size + PAGE - 1) / PAGE * PAGE;

	if (address > end || size > end - address)
		return false;
	memset(to, 0, size);
	if (address < memory_size)
		memcpy(to, memory + address, min(size, memory_size - address));
	return true;
}

static void read_points(const struct v8_heap *heap)
{
	struct v8_point points[2];
	struct v8_code code;

	if (!read_memory(memory_size - sizeof(code), &code, sizeof(code)))
		return;
	v8_points_around(heap, &code, code.positions, points);
	assert(points[0].count <= V8_POINT_FRAMES_MAX && points[1].count <= V8_POINT_FRAMES_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* Node 20's, but for the sizes of bytecodes. */
	static const struct v8_layout layout = {
		.function_shared = 24,
		.shared_name = 16,
		.shared_script = 32,
		.script_name = 16,
		.map_type = 12,
		.string_length = 12,
		.string_chars = 16,
		.cons_first = 16,
		.cons_second = 24,
		.thin_actual = 16,
		.external_resource = 16,
		.scope_locals = 2,
		.shared_type = 262,
		.scope_type = 261,
		.script_type = 167,
		.first_nonstring_type = 128,
		.representation_mask = 7,
		.cons_tag = 1,
		.thin_tag = 5,
		.sliced_tag = 3,
		.external_tag = 2,
		.one_byte_tag = 8,
		.release = { 11, 3, 16, 32, 2, 6, 7, 1 },
		.script_source = 8,
		.bytecode_data = 54,
		.stream_header = 16,
		.code_size = 8,
		.code_type = 245,
		.stream_type = 252,
		.bytecode_type = 191,
		.byte_array_types = { 190 },
		.array_types = { 175, 240 },
		.bytecode_count = 4,
		.bytecode_sizes = { 1, 1, 1, 2, 1, 1, 1, 3, 1, 1, 1, 5 },
	};
	struct v8_heap heap = { &layout, .memory.read = read_memory };
	struct frames frames = {};
	const struct frame *frame;
	struct v8_calls calls;
	struct v8_place place;

	memory = data;
	memory_size = size;
	if (!read_memory(0, &place, sizeof(place)))
		return 0;
	frame = v8_function(&heap, &frames, place.shared);
	assert(frame == v8_function(&heap, &frames, place.shared));
	assert(!frame || (*frame->name && strlen(frame->name) <= FRAME_NAME_MAX + strlen("…")));
	calls = v8_calls_at(&heap, &frames, place);
	assert(calls.count <= V8_CALLS_MAX &&
	       calls.count == v8_calls_at(&heap, &frames, place).count);
	assert(!calls.count || !place.shared || calls.frames[calls.count - 1]->merged == frame);
	read_points(&heap);
	v8_heap_free(&heap);
	frames_free(&frames);
	return 0;
}
