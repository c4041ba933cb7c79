// SPDX-License-Identifier: MIT
/*
 * Walks CPython's frames and names them. The input is a heap at address 0. It begins with
 * _PyRuntime, whose first byte chooses the release. The thread pointer is THREAD_POINTER.
 */
#include "bpf/runtime/python.h"
#include "fuzz.h"
#include "runtime/python/code.h"
#include "runtime/python/releases.h"

#define THREAD_POINTER 0x7000
#define FIRST_MINOR 9
#define FIXED_RELEASES 4 /* later ones list their own offsets, and are read as 3.12 is */

static const uint8_t *memory;
static size_t memory_size;

static bool read_memory(u64 address, void *to, size_t size)
{
	if (address > memory_size || size > memory_size - address)
		return false;
	memcpy(to, memory + address, size);
	return true;
}

static bool walk_read(const struct walk *walk __maybe_unused, void *to, __u32 size, __u64 from)
{
	return read_memory(from, to, size);
}

static void name_frames(const struct python_heap *heap, const struct sample *sample)
{
	assert(sample->script_count <= SAMPLE_SCRIPT_FRAMES_MAX);
	for (size_t i = 0; i < sample->script_count; i++) {
		const struct frame *frame = python_frame(heap, &sample->script[i]);

		assert(frame == python_frame(heap, &sample->script[i]));
		assert(!frame || (*frame->function &&
				  strlen(frame->function) <= FRAME_NAME_MAX + strlen("…")));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	u32 minor = FIRST_MINOR + (size ? data[0] % FIXED_RELEASES : 0);
	struct python_build build = { { .minor = minor, .at = python_releases[minor] } };
	struct sample sample = { .thread_pointer = THREAD_POINTER };
	struct walk walk = { &sample, &build.layout };
	struct frames frames = {};
	struct map cache = {};
	struct python_heap heap = { &build, { .read = read_memory }, &frames, &cache };

	memory = data;
	memory_size = size;
	python_find_slot(&heap.memory, &build.layout);
	if (python_begin(&walk)) {
		for (u32 step = 0; step < 2 * SAMPLE_SCRIPT_FRAMES_MAX; step++) {
			if (python_step(step, &walk))
				break;
		}
	}
	name_frames(&heap, &sample);
	map_free(&cache);
	frames_free(&frames);
	return 0;
}
