// SPDX-License-Identifier: MIT
/* The input is a heap at address 0, which begins with a function's two words. */
#include "fuzz.h"
#include "runtime/v8/heap.h"

static const uint8_t *memory;
static size_t memory_size;

static bool read_memory(u64 address, void *to, size_t size)
{
	if (address > memory_size || size > memory_size - address)
		return false;
	memcpy(to, memory + address, size);
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* Node 20's. */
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
	};
	struct v8_heap heap = { &layout, .read = read_memory };
	struct frames frames = {};
	const struct frame *frame;
	u64 words[2];

	memory = data;
	memory_size = size;
	if (!read_memory(0, words, sizeof(words)))
		return 0;
	frame = v8_frame(&heap, &frames, words);
	assert(frame == v8_frame(&heap, &frames, words));
	assert(!frame || (*frame->name && strlen(frame->name) <= FRAME_NAME_MAX + strlen("…")));
	v8_heap_free(&heap);
	frames_free(&frames);
	return 0;
}
