// SPDX-License-Identifier: MIT
/*
 * Searches for Go's list of goroutines, and walks the goroutine that a thread works for. The input
 * is a heap at HEAP. Its first word is the thread's g, and its second the register that holds one.
 */
#include "bpf/runtime/go.h"
#include "fuzz.h"
#include "runtime/go/goroutines.h"

#define HEAP 0x10000
#define ID_AT 152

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
	static const struct go_offsets offsets = { 192, 104 };
	const struct memory heap = { .read = read_memory };
	struct sample sample = { .thread_pointer = HEAP + sizeof(u64) };
	struct walk walk = { &sample, &offsets };
	u64 list;

	memory = data;
	memory_size = size;
	list = goroutines_search(&heap, HEAP, size, ID_AT);
	assert(!list ||
	       (list - HEAP + 3 * sizeof(u64) <= size &&
		memory_word(&heap, memory_word(&heap, memory_word(&heap, list)) + ID_AT) == 1));
	sample.registers[REGISTER_GOROUTINE] = memory_word(&heap, HEAP + sizeof(u64));
	if (go_begin(&walk)) {
		for (u32 step = 0; !go_step(step, &walk); step++)
			assert(step < SAMPLE_SCRIPT_FRAMES_MAX);
	}
	assert(sample.script_count <= SAMPLE_SCRIPT_FRAMES_MAX);
	return 0;
}
