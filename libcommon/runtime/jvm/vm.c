// SPDX-License-Identifier: MIT
/* Reads a JVM's memory through a small cache of blocks, and finds its code cache. */
#include "runtime/jvm/vm.h"

#define NUMBER_BYTES_MAX 5
#define NUMBER_CONTINUES 192 /* a byte from this value up is not the last */
#define NUMBER_BITS_PER_BYTE 6
#define RELEASE_WITHOUT_ZERO_BYTES 20

static const u8 *read_block(struct jvm *jvm, u64 number)
{
	size_t slot = number % JVM_BLOCKS;

	if (jvm->block_numbers[slot] == number + 1)
		return jvm->blocks[slot];
	jvm->block_numbers[slot] = 0;
	errno = 0;
	if (jvm->is_gone || !memory_read(&jvm->memory, number * JVM_BLOCK_SIZE, jvm->blocks[slot],
					 JVM_BLOCK_SIZE)) {
		jvm->is_gone |= errno == ESRCH;
		return NULL;
	}
	jvm->block_numbers[slot] = number + 1;
	return jvm->blocks[slot];
}

bool jvm_read(struct jvm *jvm, u64 address, void *to, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		const u8 *block = read_block(jvm, (address + done) / JVM_BLOCK_SIZE);
		size_t offset = (address + done) % JVM_BLOCK_SIZE;

		if (!block)
			return false;
		part = min(size - done, JVM_BLOCK_SIZE - offset);
		memcpy((u8 *)to + done, block + offset, part);
	}
	return true;
}

u64 jvm_number(struct jvm *jvm, u64 address, size_t size)
{
	u64 value = 0;

	return jvm_read(jvm, address, &value, min(size, sizeof(value))) ? value : 0;
}

u32 jvm_next_number(struct jvm *jvm, u64 *address)
{
	u32 excess = jvm->layout.release >= RELEASE_WITHOUT_ZERO_BYTES, sum = 0;

	for (int i = 0; i < NUMBER_BYTES_MAX; i++) {
		u32 byte = jvm_number(jvm, (*address)++, 1);

		if (byte < excess)
			return 0;
		sum += (byte - excess) << (i * NUMBER_BITS_PER_BYTE);
		if (byte < NUMBER_CONTINUES)
			break;
	}
	return sum;
}

/* The JVM reserves all of them before it generates any code, and they never move. */
static void find_heaps(struct jvm *jvm)
{
	const struct jvm_layout *layout = &jvm->layout;
	u64 array = jvm_get(jvm, 0, layout->heaps);
	u64 count = min(jvm_get(jvm, array, layout->array_length), JVM_HEAPS_MAX);

	for (u64 i = 0; i < count; i++) {
		u64 heap =
			jvm_number(jvm, jvm_get(jvm, array, layout->array_data) + i * sizeof(u64),
				   sizeof(u64));

		jvm->heaps[i] = (struct jvm_heap){
			jvm_get(jvm, heap + layout->heap_memory.offset, layout->space_start),
			jvm_get(jvm, heap + layout->heap_memory.offset, layout->space_end),
			jvm_get(jvm, heap + layout->heap_segment_map.offset, layout->space_start),
			jvm_get(jvm, heap, layout->heap_segment_shift) % 64,
		};
	}
}

const struct jvm_heap *jvm_heap_of(const struct jvm *jvm, u64 address)
{
	array_for_each(heap, jvm->heaps) {
		if (address >= heap->start && address < heap->end)
			return heap;
	}
	return NULL;
}

void jvm_begin_stack(struct jvm *jvm, struct frames *frames, u64 time)
{
	jvm->frames = frames;
	jvm->time = time;
	memset(jvm->block_numbers, 0, sizeof(jvm->block_numbers));
	/* Until the call stub has been generated, the list may still be growing. */
	if (!jvm->heaps[0].end && jvm_get(jvm, 0, jvm->layout.call_stub_return))
		find_heaps(jvm);
}

void jvm_free(void *jvm)
{
	map_free(&((struct jvm *)jvm)->methods);
	map_free(&((struct jvm *)jvm)->sites);
}
