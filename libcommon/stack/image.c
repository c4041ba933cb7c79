// SPDX-License-Identifier: MIT
#include "stack/image.h"

#include <sys/stat.h>

#include "probe/demangle.h"
#include "probe/symbols.h"

static struct map images; /* by struct file_id */

struct image *image_of(const struct mapping *mapping)
{
	struct image *image = map_find(&images, &mapping->file, sizeof(mapping->file));
	struct module *module;

	if (!image) {
		if (module_of_mapping(mapping, &module))
			return NULL;
		image = module->binary ? map_add(&images, &mapping->file, sizeof(mapping->file),
						 sizeof(*image)) :
					 NULL;
		if (!image) {
			module_put(module);
			return NULL;
		}
		*image = (struct image){ .module = module, .binary = module->binary };
	}
	image->users++;
	return image;
}

void image_put(struct image *image)
{
	if (!image || --image->users)
		return;
	table_free(&image->functions);
	if (image->cfi)
		dwarf_cfi_end(image->cfi);
	elf_end(image->elf);
	free(image->v8);
	module_put(image->module);
	map_remove(&images, image);
	if (!images.len)
		map_free(&images);
}

u64 image_address(const struct image *image, u64 offset)
{
	vec_for_each(segment, &image->binary->segments) {
		if ((segment->p_flags & PF_X) && offset - segment->p_offset < segment->p_filesz)
			return offset - segment->p_offset + segment->p_vaddr;
	}
	return 0;
}

/* One of no size would lend its name to the stripped functions after it. */
static int add_function(const struct symbol *symbol, void *table)
{
	if (!symbol->is_function || !symbol->size)
		return 0;
	return table_add(table, symbol->address, symbol->size, symbol->name);
}

static const struct table_entry *find_function(struct image *image, u64 address)
{
	if (!image->has_functions) {
		image->has_functions = true;
		symbols_each_once(image->binary, add_function, &image->functions);
		binary_forget(image->binary);
		table_sort(&image->functions);
	}
	return table_find(&image->functions, address);
}

u64 image_function(struct image *image, u64 address)
{
	const struct table_entry *entry = find_function(image, address);

	return entry ? entry->address : 0;
}

const struct frame *image_frame(struct image *image, u64 address)
{
	const struct table_entry *entry = find_function(image, address);
	const char *name;

	if (!entry)
		return frame_get(FRAME_UNKNOWN, "[%s]", binary_name(image->binary));
	name = demangle(table_name(&image->functions, entry), false);
	/* In a full symbol table, a name may have its version after an @. */
	return frame_get(FRAME_NATIVE, "%.*s", (int)strcspn(name, "@"), name);
}

/* libdw reads these sections whole; and in a file without them, all that follows their segment. */
static bool rules_are_huge(struct binary *binary)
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

Dwarf_Frame *image_rules(struct image *image, u64 address)
{
	Dwarf_Frame *rules;

	if (!image->has_cfi) {
		image->has_cfi = true;
		/* A handle of its own, since the binary's is dropped after each use. */
		image->elf = rules_are_huge(image->binary) ? NULL : binary_new_elf(image->binary);
		image->cfi = image->elf ? dwarf_getcfi_elf(image->elf) : NULL;
	}
	return image->cfi && !dwarf_cfi_addrframe(image->cfi, address, &rules) ? rules : NULL;
}

const struct v8_layout *image_v8(struct image *image)
{
	if (!image->has_v8)
		image->v8 = v8_layout_read(image->binary);
	image->has_v8 = true;
	return image->v8;
}
