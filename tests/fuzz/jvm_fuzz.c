// SPDX-License-Identifier: MIT
/*
 * The input is a JVM's memory at address 0. It begins with a struct header, and is also the copy of
 * the stack. It is read once through vmStructs that it holds itself, and once with a fixed layout.
 */
#include "fuzz.h"
#include "runtime/jvm/step.h"

#define DEPTH 32

struct header {
	u64 heaps, call_stub_return; /* static members */
	struct jvm_tables tables;
	u64 release, ip, fp, others; /* the last is the value of every other register */
};

static const uint8_t *memory;
static size_t memory_size;

/* Like a page, the input is padded with zeroes. */
static bool read_memory(u64 address, void *to, size_t size)
{
	if (address >= memory_size)
		return false;
	memset(to, 0, size);
	memcpy(to, memory + address, min(size, memory_size - address));
	return true;
}

/* Every class is small, so that a short input can hold them all. */
static const struct jvm_layout small_layout = {
	.heaps = { 0, 8 },
	.call_stub_return = { 8, 8 },
	.array_length = { 0, 4 },
	.array_data = { 8, 8 },
	.heap_memory = { 0, 8 },
	.heap_segment_map = { 16, 8 },
	.heap_segment_shift = { 24, 4 },
	.space_start = { 0, 8 },
	.space_end = { 8, 8 },
	.block = { 8, 8 },
	.block_used = { 0, 1 },
	.blob_name = { 0, 8 },
	.blob_size = { 8, 4 },
	.blob_frame_words = { 12, 4 },
	.blob_frame_complete = { 16, 4 },
	.compile_id = { 20, 4 },
	.compiled_method = { 24, 8 },
	.stubs = { 32, 2 },
	.original_pc = { 34, 2 },
	.pc_table = { 36, 2 },
	.pc_table_end = { 38, 2 },
	.scopes = { 40, 2 },
	.metadata = { 42, 2 },
	.code = { 44, 2 },
	.deopt_handler = { 46, 2 },
	.deopt_handle_handler = { 46, 2 },
	.pc_entry = { 8, 8 },
	.pc_offset = { 0, 4 },
	.pc_scope = { 4, 4 },
	.method_body = { 0, 8 },
	.body = { 16, 8 },
	.body_pool = { 0, 8 },
	.body_flags = { 8, 2 },
	.body_code_size = { 10, 2 },
	.body_name = { 12, 2 },
	.pool = { 16, 8 },
	.pool_class = { 0, 8 },
	.pool_source = { 8, 2 },
	.class_name = { 0, 8 },
	.symbol_length = { 0, 2 },
	.symbol_text = { 2, 1 },
};

static void unwind(struct jvm *jvm, struct frames *names, const struct sample *sample,
		   const struct header *header)
{
	const struct frame *frames[DEPTH];
	struct stack stack = { .limit = DEPTH, .frames = frames };
	struct cursor cursor = {
		.sample = sample, .ip = header->ip, .known = ~0ULL, .is_exact = true
	};
	bool has_caller = true;

	array_for_each(value, cursor.registers)
		*value = header->others;
	cursor.registers[DWARF_SP] = 0;
	cursor.registers[DWARF_FP] = header->fp;
	jvm_begin_stack(jvm, names, 0);
	while (has_caller && stack.depth < DEPTH) {
		size_t depth = stack.depth;

		has_caller = jvm_step(jvm, &cursor, &stack);
		assert(stack.depth > depth);
	}
	for (size_t i = 0; i < stack.depth; i++)
		assert(*frames[i]->name && strlen(frames[i]->name) <= FRAME_NAME_MAX + strlen("…"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct jvm_tables tables = { offsetof(struct header, tables.fields),
						  offsetof(struct header, tables.types) };
	struct sample *sample = calloc(1, sizeof(*sample) + size);
	struct header header = {};

	assert(sample);
	memory = data;
	memory_size = size;
	read_memory(0, &header, sizeof(header));
	sample->size = size;
	memcpy(sample->stack, data, size);
	for (int is_fixed = 0; is_fixed < 2; is_fixed++) {
		struct jvm jvm = { .memory.read = read_memory, .layout = small_layout };
		struct frames names = {};

		jvm.layout.release = header.release;
		if (is_fixed || !jvm_layout_read(&jvm.layout, &jvm.memory, &tables)) {
			unwind(&jvm, &names, sample, &header);
			unwind(&jvm, &names, sample, &header); /* from the caches */
		}
		jvm_free(&jvm);
		frames_free(&names);
	}
	free(sample);
	return 0;
}
