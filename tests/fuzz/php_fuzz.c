// SPDX-License-Identifier: MIT
/*
 * Walks and names PHP 8.2's frames. The input is a heap at address 0, which begins with the address
 * of the innermost call. Its second half stands for the same heap by the time of the naming.
 */
#include "fuzz.h"
#include "runtime/php/names.h"
#include "runtime/php/releases.h"

#include "bpf/runtime/php.h"

#define STEPS_MAX (2 * SAMPLE_SCRIPT_FRAMES_MAX)

static const uint8_t *heap;
static size_t heap_size;

static bool read_heap(u64 address, void *to, size_t size)
{
	if (address > heap_size || size > heap_size - address)
		return false;
	memcpy(to, heap + address, size);
	return true;
}

static bool walk_read(const struct walk *walk __maybe_unused, void *to, __u32 size, __u64 from)
{
	return read_heap(from, to, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct php_interpreter php = { -(u64)php_releases->globals_call, *php_releases };
	struct sample *sample = calloc(1, sizeof(*sample));
	struct walk walk = { sample, &php };
	struct php_names names = {};
	struct frames frames = {};
	struct php_source source = { sample, { .read = read_heap }, &names, &frames };

	assert(sample);
	heap = data;
	heap_size = size / 2;
	if (php_begin(&walk)) {
		for (u32 step = 0; step < STEPS_MAX && !php_step(step, &walk); step++)
			;
	}
	assert(sample->script_count <= SAMPLE_SCRIPT_FRAMES_MAX);
	heap += heap_size;
	for (u32 i = 0; i < sample->script_count; i++) {
		const struct php_frame *walked = (const struct php_frame *)&sample->script[i];
		const struct frame *frame = php_name(&source, walked, walked->line);

		assert(frame == php_name(&source, walked, walked->line));
		assert(*frame->function && strlen(frame->function) <= FRAME_NAME_MAX + strlen("…"));
		assert(frame->kind == FRAME_UNKNOWN || frame->line == walked->line);
	}
	php_names_free(&names);
	frames_free(&frames);
	free(sample);
	return 0;
}
