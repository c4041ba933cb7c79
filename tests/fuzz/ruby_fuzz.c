// SPDX-License-Identifier: MIT
/*
 * Walks Ruby's frames and names them. The input is a heap at HEAP, which is also the thread
 * pointer. Its first byte chooses the release.
 */
#include "bpf/runtime/ruby.h"
#include "fuzz.h"
#include "runtime/ruby/heap.h"
#include "runtime/ruby/layout.h"

#define HEAP 0x1000
#define RELEASES 4

static const uint8_t *memory;
static size_t memory_size;

static bool read_memory(u64 address, void *to, size_t size)
{
	address -= HEAP;
	if (address > memory_size || size > memory_size - address)
		return false;
	memcpy(to, memory + address, size);
	return true;
}

static bool walk_read(const struct walk *walk __maybe_unused, void *to, __u32 size, __u64 from)
{
	return read_memory(from, to, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ruby_layout layout = { { .words = 2 },
				      *ruby_offsets_of(3, 1 + (size ? data[0] % RELEASES : 0)) };
	struct ruby_heap heap = { &layout.offsets, { .read = read_memory } };
	struct sample sample = { .thread_pointer = HEAP };
	struct walk walk = { &sample, &layout };
	struct frames frames = {};

	memory = data;
	memory_size = size;
	heap.symbol_table = ruby_find_symbol_table(&heap, HEAP, HEAP + size);
	if (ruby_begin(&walk)) {
		for (u32 step = 0; step < 2 * SAMPLE_SCRIPT_FRAMES_MAX; step++) {
			if (ruby_step(step, &walk))
				break;
		}
	}
	assert(sample.script_count <= SAMPLE_SCRIPT_FRAMES_MAX);
	for (size_t i = 1; i < sample.script_count; i++) {
		const struct frame *frame = ruby_frame(&heap, &frames, &sample.script[i]);

		assert(frame == ruby_frame(&heap, &frames, &sample.script[i]));
		assert(*frame->function && strlen(frame->function) <= FRAME_NAME_MAX + strlen("…"));
	}
	map_free(&heap.names);
	frames_free(&frames);
	return 0;
}
