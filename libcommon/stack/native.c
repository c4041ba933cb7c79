// SPDX-License-Identifier: MIT
/* Attaches a table of functions, and libdw's call frame information, to a file. */
#include "stack/native.h"

#include <stdio.h>
#include <sys/stat.h>

#include "probe/demangle.h"
#include "stack/table.h"

struct cfi {
	Elf *elf; /* a handle of its own, since the binary's is dropped after each use */
	Dwarf_CFI *rules;
};

u64 native_address(const struct binary *binary, u64 offset)
{
	vec_for_each(segment, &binary->segments) {
		if ((segment->p_flags & PF_X) && offset - segment->p_offset < segment->p_filesz)
			return offset - segment->p_offset + segment->p_vaddr;
	}
	return 0;
}

static void read_functions(void *table, void *binary)
{
	symbols_each_once(binary, table_add_function, table);
	binary_forget(binary);
	table_sort(table);
}

const char *native_function(struct binary *binary, u64 address, u64 *start)
{
	static const struct attachment_type type = { sizeof(struct table), read_functions,
						     table_free };

	return table_find(attachment_get(&binary->attachments, &type, binary), address, start);
}

const struct frame *native_name(struct frames *frames, struct binary *binary, u64 address)
{
	const char *symbol = native_function(binary, address, NULL);
	char name[FRAME_NAME_MAX + 2]; /* with room for frame_get() to see that it is too long */

	if (!symbol) {
		snprintf(name, sizeof(name), "[%s]", binary_name(binary));
		return frame_get(frames, FRAME_UNKNOWN, name);
	}
	symbol = demangle(symbol, false);
	/* In a full symbol table, a name may have its version after an @. */
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(symbol, "@"), symbol);
	return frame_get(frames, FRAME_NATIVE, name);
}

/* libdw loads these sections whole. If the file has none, it loads all that follows the segment. */
static bool cfi_is_too_large(struct binary *binary)
{
	static const char *const names[] = { ".eh_frame", ".eh_frame_hdr" };
	struct stat status;
	GElf_Shdr header;

	array_for_each(name, names) {
		for (Elf_Scn *at = NULL; (at = binary_next_section(binary, at, *name, &header));) {
			if (header.sh_size > SECTION_MAX)
				return true;
		}
	}
	return !binary_section(binary, names[0], &header) &&
	       (fstat(binary->fd, &status) || status.st_size > SECTION_MAX);
}

static void read_cfi(void *data, void *binary)
{
	struct cfi *cfi = data;

	cfi->elf = cfi_is_too_large(binary) ? NULL : binary_new_elf(binary);
	cfi->rules = cfi->elf ? dwarf_getcfi_elf(cfi->elf) : NULL;
}

static void free_cfi(void *data)
{
	struct cfi *cfi = data;

	if (cfi->rules)
		dwarf_cfi_end(cfi->rules);
	elf_end(cfi->elf);
}

Dwarf_Frame *native_cfi(struct binary *binary, u64 address)
{
	static const struct attachment_type type = { sizeof(struct cfi), read_cfi, free_cfi };
	const struct cfi *cfi = attachment_get(&binary->attachments, &type, binary);
	Dwarf_Frame *frame;

	return cfi && cfi->rules && !dwarf_cfi_addrframe(cfi->rules, address, &frame) ? frame :
											NULL;
}
