// SPDX-License-Identifier: MIT
/* Lists inlined calls from DWARF, and leaves those of Go programs to golang.c. */
#include "probe/inlined.h"

#include <elfutils/libdwelf.h>

#include "probe/debugfile.h"
#include "probe/die.h"
#include "probe/golang.h"

#define NESTING_MAX 256
#define DEFLATE_RATIO_MAX 1032

struct search {
	symbol_visitor *visit;
	void *data;
	Dwarf_Off offset; /* of the last entry; a damaged sibling link must not lead backwards */
};

/* When gcc splits a function and rejoins the parts, it records a call at the declaration itself. */
static bool is_rejoined_part(Dwarf_Die *call)
{
	return die_number(call, DW_AT_call_column, 0) &&
	       die_number(call, DW_AT_call_column, 0) == die_number(call, DW_AT_decl_column, 0) &&
	       die_number(call, DW_AT_call_line, 0) == die_number(call, DW_AT_decl_line, 0);
}

static int visit_call(const struct search *search, Dwarf_Die *call)
{
	const char *name = die_function(call);

	if (!name || is_rejoined_part(call))
		return 0;
	return search->visit(&(struct symbol){ name, .is_function = true }, search->data);
}

static int search_children(struct search *search, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;
	int result = 0;

	if (depth == NESTING_MAX || dwarf_child(parent, &die))
		return 0;
	do {
		if (dwarf_dieoffset(&die) <= search->offset)
			break;
		search->offset = dwarf_dieoffset(&die);
		if (dwarf_tag(&die) == DW_TAG_inlined_subroutine)
			result = visit_call(search, &die);
		result = result ?: search_children(search, &die, depth + 1);
	} while (!result && !dwarf_siblingof(&die, &die));
	return result;
}

static int search_units(struct search *search, Dwarf *dwarf)
{
	size_t header_size;
	Dwarf_Die unit;
	int result = 0;

	for (Dwarf_Off at = 0, next;
	     !result && !dwarf_nextcu(dwarf, at, &next, &header_size, NULL, NULL, NULL);
	     at = next) {
		if (dwarf_offdie(dwarf, at + header_size, &unit))
			result = search_children(search, &unit, 0);
	}
	return result;
}

/* libdw loads and inflates every debug section at once, so add up their sizes first. */
static bool is_too_large(Elf *elf)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	GElf_Chdr inflated;
	size_t names;
	u64 total = 0;

	if (elf_getshdrstrndx(elf, &names) || !section_data(elf_getscn(elf, names)))
		return true;
	while (total <= INLINED_DWARF_MAX && (section = elf_nextscn(elf, section))) {
		const char *name = gelf_getshdr(section, &header) ?
					   elf_strptr(elf, names, header.sh_name) :
					   NULL;

		if (!name || !strstr(name, "debug"))
			continue;
		if (header.sh_size > INLINED_DWARF_MAX)
			return true;
		if ((header.sh_flags & SHF_COMPRESSED) && gelf_getchdr(section, &inflated))
			total += min(inflated.ch_size, SECTION_MAX);
		else
			total += header.sh_size * (strstr(name, "zdebug") ? DEFLATE_RATIO_MAX : 1);
	}
	return total > INLINED_DWARF_MAX;
}

static bool has_dwarf(struct binary *binary)
{
	GElf_Shdr header;

	return binary_section(binary, ".debug_info", &header);
}

static int open_dwarf(struct binary *file, Dwarf **dwarf)
{
	if (!has_dwarf(file))
		return 0;
	if (is_too_large(file->elf))
		return -E2BIG;
	*dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	return 0;
}

/*
 * dwz moves what several files have in common to a supplementary file. It is opened here, because
 * libdw would open any path that the link names, even a FIFO.
 */
static int search_file(struct search *search, struct binary *file, const char *root)
{
	Dwarf *dwarf = NULL, *common = NULL;
	struct binary *supplement = NULL;
	int result = open_dwarf(file, &dwarf);
	const char *link = NULL;
	const void *build_id;

	if (dwarf && dwelf_dwarf_gnu_debugaltlink(dwarf, &link, &build_id) > 0) {
		int fd = open_regular_in(root, link);

		if (fd >= 0 && !binary_from_fd(fd, link, NULL, &supplement))
			result = open_dwarf(supplement, &common);
		dwarf_setalt(dwarf, common);
	}
	if (dwarf && (common || !link))
		result = search_units(search, dwarf);
	dwarf_end(dwarf);
	dwarf_end(common);
	binary_free(supplement);
	return result;
}

int inlined_calls_each(struct binary *binary, symbol_visitor *visit, void *data)
{
	struct search search = { visit, data };
	struct binary *debug = NULL;
	int result;

	if (go_version(binary))
		return go_inlined_calls_each(binary, visit, data);
	if (!has_dwarf(binary))
		debug = debug_file_open(binary);
	result = search_file(&search, debug ?: binary, binary->root);
	binary_free(debug);
	binary_forget(binary);
	return result;
}
