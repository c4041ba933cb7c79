// SPDX-License-Identifier: MIT
/*
 * A stripped program has no symbol for runtime.allgs, so the slice is recognised by its contents.
 * It is in .bss, and its first element is the main goroutine, which points to itself and has id 1.
 */
#include "runtime/go/goroutines.h"

#include "probe/golang.h"
#include "stack/interpreters.h"

#define BSS_BYTES_MAX (64 << 20)
#define CHUNK_WORDS 4096
#define CANDIDATES_MAX 20000

struct go_file {
	bool is_go;
	unsigned int version;
	u64 bss, bss_size;
};

struct slice {
	u64 items, count, capacity;
};

static void read_go_file(void *data, void *binary)
{
	struct go_file *file = data;
	GElf_Shdr bss;

	if (is_go(binary) && binary_section(binary, ".bss", &bss))
		*file = (struct go_file){ true, go_version(binary), bss.sh_addr,
					  min(bss.sh_size, BSS_BYTES_MAX) };
}

static const struct go_file *go_file_of(struct binary *binary)
{
	static const struct attachment_type type = { sizeof(struct go_file), read_go_file };

	return attachment_get(&binary->attachments, &type, binary);
}

static bool holds_go(struct binary *binary)
{
	const struct go_file *file = go_file_of(binary);

	return file && file->is_go;
}

/* Go 1.23 added a word before the id, and 1.25 removed one before the frame pointer. */
static struct go_layout layout_of(unsigned int version)
{
	return (struct go_layout){ .id_at = version == 23 || version == 24 ? 160 : 152,
				   .frame_pointer_at = version < 25 ? 104 : 96 };
}

/* The runtime starts goroutines of its own before the program's first line. */
static bool is_plausible(const struct slice *slice)
{
	return slice->count >= 2 && slice->count <= slice->capacity && slice->capacity >> 32 == 0 &&
	       slice->items >> 16 && slice->items % sizeof(u64) == 0;
}

static bool starts_with_main(const struct memory *memory, const struct slice *slice, u32 id_at)
{
	u64 first = memory_word(memory, slice->items);

	return first && memory_word(memory, first + GO_SELF_AT) == first &&
	       memory_word(memory, first + id_at) == 1;
}

u64 goroutines_search(const struct memory *memory, u64 start, u64 size, u32 id_at)
{
	const size_t overlap = sizeof(struct slice) - sizeof(u64);
	size_t candidates = 0;
	u64 words[CHUNK_WORDS];

	for (u64 at = 0; at + overlap < size; at += sizeof(words) - overlap) {
		size_t count = min(size - at, sizeof(words)) / sizeof(u64);

		if (!memory_read(memory, start + at, words, count * sizeof(u64)))
			return 0;
		for (size_t i = 0; i + 2 < count; i++) {
			const struct slice slice = { words[i], words[i + 1], words[i + 2] };

			if (is_plausible(&slice) && candidates++ < CANDIDATES_MAX &&
			    starts_with_main(memory, &slice, id_at))
				return start + at + i * sizeof(u64);
		}
	}
	return 0;
}

int goroutines_find(const struct process *process, struct go_layout *layout)
{
	static const struct frame_reader go = { .is_in = holds_go };
	const struct go_file *file;
	u64 bias;
	struct binary *binary = runtime_file(process, &go, &bias);

	if (!binary)
		return -ENOENT;
	file = go_file_of(binary);
	if (file->version < GO_VERSION_MIN || file->version > GO_VERSION_MAX ||
	    !binary_is_native(binary))
		return -ENOTSUP;
	*layout = layout_of(file->version);
	layout->all_goroutines = goroutines_search(&(struct memory){ process->pid },
						   bias + file->bss, file->bss_size, layout->id_at);
	return layout->all_goroutines ? 0 : -EAGAIN;
}

bool go_stack_is_scheduler(const struct stack *stack)
{
	static const char *const functions[] = { "runtime.schedule", "runtime.stopm",
						 "runtime.sysmon", "runtime.templateThread" };

	for (size_t i = 0; i < stack->depth; i++) {
		array_for_each(function, functions) {
			if (streq(stack->frames[i]->function, *function))
				return true;
		}
	}
	return false;
}

bool go_stack_is_background(const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++) {
		const char *function = stack->frames[i]->function;

		if (!starts_with(function, "runtime.") || streq(function, "runtime.main"))
			return false;
	}
	return true;
}
