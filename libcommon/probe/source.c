// SPDX-License-Identifier: MIT
/*
 * Finds an address's line and inlined calls in DWARF. A compilation unit is read when an address
 * first falls in it, into arrays that are much smaller than what libdw would keep.
 */
#include "probe/source.h"

#include <limits.h>

#include "probe/debugfile.h"
#include "probe/die.h"
#include "probe/dwarfcopy.h"
#include "util/buf.h"

/* Of all files. Past it, the least recently used units are dropped. */
#define UNITS_BYTES_MAX (16 << 20)

#define ITEMS_MAX (1 << 20) /* ranges in a file, or in one unit */
#define NESTING_MAX 256
#define ENTRIES_PER_PAGE_OUT 4096
#define UNITS_PER_PAGE_OUT 16

/* Addresses have 32 bits here. Code that is linked higher has no lines. */
struct range {
	u32 start, end;
	u32 entry; /* the offset in .debug_info of the unit or the inlined call that covers it */
};

typedef VEC(struct range) ranges_t;

/* Applies up to the next row. */
struct row {
	u32 address, file, line;
};

struct unit {
	ranges_t calls; /* callers before their callees */
	VEC(struct row) rows;
	VEC(u32) files; /* offsets in @paths */
	struct buf paths;
};

struct debug_info {
	struct dwarf_copy copy, supplement;
	ranges_t units;	   /* sorted */
	Dwarf_Die reached; /* the last unit that the copy's handle knows */
};

struct unit_key {
	const struct debug_info *info;
	u64 entry;
};

static struct map units;
static size_t units_bytes;

static void page_out(const struct debug_info *info)
{
	dwarf_copy_page_out(&info->copy);
	dwarf_copy_page_out(&info->supplement);
}

/* The linker moves the ranges of code that it discards to address 0. */
static void add_ranges(ranges_t *ranges, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t at = 0;

	for (size_t left = ITEMS_MAX - ranges->len;
	     left && (at = dwarf_ranges(die, at, &base, &start, &end)) > 0; left--) {
		if (start && start < end && end <= UINT32_MAX)
			vec_push(ranges, (struct range){ start, end, dwarf_dieoffset(die) });
	}
}

static int compare_ranges(const void *first, const void *second)
{
	const struct range *a = first, *b = second;

	return compare_numbers(a->start, b->start);
}

/* Uses a handle of its own, because libdw keeps a few KB for each unit whose entries it reads. */
static void index_units(struct debug_info *info)
{
	Dwarf *dwarf = dwarf_begin_elf(info->copy.elf, DWARF_C_READ, NULL);
	size_t header_size, count = 0;
	Dwarf_Die die;

	for (Dwarf_Off at = 0, next;
	     dwarf && count < ITEMS_MAX &&
	     !dwarf_nextcu(dwarf, at, &next, &header_size, NULL, NULL, NULL);
	     at = next) {
		if (dwarf_offdie(dwarf, at + header_size, &die))
			add_ranges(&info->units, &die);
		if (++count % UNITS_PER_PAGE_OUT == 0)
			page_out(info);
	}
	dwarf_end(dwarf);
	vec_sort(&info->units, compare_ranges);
}

static void read_debug_info(void *data, void *owner)
{
	static const char *const sections[] = { ".debug_info",	 ".debug_abbrev",
						".debug_line",	 ".debug_line_str",
						".debug_str",	 ".debug_str_offsets",
						".debug_addr",	 ".debug_rnglists",
						".debug_ranges", NULL };
	struct binary *binary = owner, *debug = NULL, *supplement = NULL;
	struct debug_info *info = data;
	GElf_Shdr header;

	if (!binary_section(binary, sections[0], &header))
		debug = debug_file_open(binary);
	if (dwarf_copy_open(&info->copy, debug ?: binary, sections)) {
		supplement = debug_supplement_open(debug ?: binary, binary->root);
		if (supplement && dwarf_copy_open(&info->supplement, supplement, sections))
			dwarf_setalt(info->copy.dwarf, info->supplement.dwarf);
		index_units(info);
	}
	binary_free(supplement);
	binary_free(debug);
	binary_forget(binary);
}

static size_t bytes_of(const struct unit *unit)
{
	return unit->calls.len * sizeof(struct range) + unit->rows.len * sizeof(struct row) +
	       unit->files.len * sizeof(u32) + unit->paths.len;
}

static void drop_unit(struct unit *unit)
{
	units_bytes -= bytes_of(unit);
	vec_free(&unit->calls);
	vec_free(&unit->rows);
	vec_free(&unit->files);
	buf_free(&unit->paths);
	map_remove(&units, unit);
}

static void free_debug_info(void *data)
{
	struct debug_info *info = data;

	map_for_each(struct unit, unit, &units) {
		if (((const struct unit_key *)map_key(unit, NULL))->info == info)
			drop_unit(unit);
	}
	if (!units.len)
		map_free(&units);
	vec_free(&info->units);
	dwarf_copy_close(&info->copy);
	dwarf_copy_close(&info->supplement);
}

struct call_search {
	const struct debug_info *info;
	struct unit *unit;
	Dwarf_Off offset; /* of the last entry; a damaged sibling link must not lead backwards */
	size_t count;
};

static void find_calls(struct call_search *search, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth == NESTING_MAX || dwarf_child(parent, &die))
		return;
	do {
		if (dwarf_dieoffset(&die) <= search->offset)
			break;
		search->offset = dwarf_dieoffset(&die);
		if (++search->count % ENTRIES_PER_PAGE_OUT == 0)
			page_out(search->info);
		if (dwarf_tag(&die) == DW_TAG_inlined_subroutine)
			add_ranges(&search->unit->calls, &die);
		find_calls(search, &die, depth + 1);
	} while (!dwarf_siblingof(&die, &die));
}

static void add_files(struct unit *unit, Dwarf_Files *files, size_t count, const char *directory)
{
	for (size_t i = 0; i < count && unit->paths.len < UNITS_BYTES_MAX; i++) {
		const char *path = dwarf_filesrc(files, i, NULL, NULL) ?: "";

		if (vec_push(&unit->files, unit->paths.len))
			return;
		if (*path && *path != '/' && directory && *directory == '/')
			buf_printf(&unit->paths, "%.*s/", PATH_MAX, directory);
		buf_add(&unit->paths, path, strnlen(path, PATH_MAX));
		buf_putc(&unit->paths, '\0');
	}
}

/* Of several rows at one address, the last counts. */
static void add_row(struct unit *unit, Dwarf_Line *line)
{
	struct row *last = unit->rows.len ? &unit->rows.items[unit->rows.len - 1] : NULL;
	Dwarf_Addr address;
	Dwarf_Files *files;
	struct row row;
	size_t file;
	bool is_end;
	int number;

	if (dwarf_lineaddr(line, &address) || address > UINT32_MAX || dwarf_lineno(line, &number) ||
	    dwarf_lineendsequence(line, &is_end))
		return;
	if (is_end || dwarf_line_file(line, &files, &file))
		row = (struct row){ address, UINT32_MAX };
	else
		row = (struct row){ address, file, number };
	if (last && last->address == row.address)
		*last = row;
	else if (!last || last->file != row.file || last->line != row.line)
		vec_push(&unit->rows, row);
}

/* Uses a handle of its own, because libdw keeps each table that it has decoded. */
static void read_lines(const struct debug_info *info, struct unit *unit, Dwarf_Die *die)
{
	Dwarf *dwarf = dwarf_begin_elf(info->copy.elf, DWARF_C_READ, NULL);
	size_t file_count, line_count;
	Dwarf_CU *owner = NULL;
	Dwarf_Files *files;
	Dwarf_Lines *lines;
	Dwarf_Off next;

	if (dwarf && !dwarf_next_lines(dwarf, die_number(die, DW_AT_stmt_list, UINT32_MAX), &next,
				       &owner, &files, &file_count, &lines, &line_count)) {
		add_files(unit, files, file_count, die_text(die, DW_AT_comp_dir));
		for (size_t i = 0; i < line_count; i++)
			add_row(unit, dwarf_onesrcline(lines, i));
	}
	dwarf_end(dwarf);
}

/* To find an entry, libdw reads the header of each unit before it. This pages them out. */
static void reach_unit(struct debug_info *info, u32 entry)
{
	Dwarf_Die *last = &info->reached;
	Dwarf_CU *next;

	for (size_t count = 1;
	     (!last->cu || dwarf_dieoffset(last) < entry) &&
	     !dwarf_get_units(info->copy.dwarf, last->cu, &next, NULL, NULL, last, NULL) &&
	     last->cu;
	     count++) {
		if (count % UNITS_PER_PAGE_OUT == 0)
			page_out(info);
	}
}

static struct unit *get_unit(struct debug_info *info, u32 entry)
{
	struct unit_key key = { info, entry };
	struct unit *unit = map_find(&units, &key, sizeof(key));
	Dwarf_Die die;

	if (unit) {
		map_touch(&units, unit);
		return unit;
	}
	reach_unit(info, entry);
	if (!dwarf_offdie(info->copy.dwarf, entry, &die) ||
	    !(unit = map_add(&units, &key, sizeof(key), sizeof(*unit))))
		return NULL;
	find_calls(&(struct call_search){ info, unit }, &die, 0);
	read_lines(info, unit, &die);
	units_bytes += bytes_of(unit);
	while (units_bytes > UNITS_BYTES_MAX && map_oldest(&units) != unit)
		drop_unit(map_oldest(&units));
	return unit;
}

/* The last of @count sorted items that begins with a u32 of at most @address, or NULL. */
static const void *find_preceding(const void *items, size_t count, size_t size, u64 address)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (*(const u32 *)((const char *)items + middle * size) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? (const char *)items + (low - 1) * size : NULL;
}

static struct source_place place_at(const struct unit *unit, u32 file, u32 line)
{
	if (file >= unit->files.len || unit->paths.failed)
		return (struct source_place){ .file = "" };
	return (struct source_place){ NULL, unit->paths.data + unit->files.items[file],
				      line == UINT32_MAX ? 0 : line };
}

static void visit_places(const struct debug_info *info, const struct unit *unit, u64 address,
			 place_visitor *visit, void *data)
{
	const struct row *row =
		find_preceding(unit->rows.items, unit->rows.len, sizeof(*row), address);
	struct source_place place =
		place_at(unit, row ? row->file : UINT32_MAX, row ? row->line : 0);
	Dwarf_Die die;

	for (size_t i = unit->calls.len; i--;) {
		const struct range *call = &unit->calls.items[i];

		if (address < call->start || address >= call->end ||
		    !dwarf_offdie(info->copy.dwarf, call->entry, &die))
			continue;
		place.function = die_function(&die);
		visit(&place, true, data);
		place = place_at(unit, die_number(&die, DW_AT_call_file, UINT32_MAX),
				 die_number(&die, DW_AT_call_line, UINT32_MAX));
	}
	visit(&place, false, data);
}

void dwarf_places_each(struct binary *binary, u64 address, place_visitor *visit, void *data)
{
	static const struct attachment_type type = { sizeof(struct debug_info), read_debug_info,
						     free_debug_info };
	struct debug_info *info = attachment_get(&binary->attachments, &type, binary);
	const struct range *range;
	const struct unit *unit;

	if (!info)
		return;
	range = find_preceding(info->units.items, info->units.len, sizeof(*range), address);
	if (range && address < range->end && (unit = get_unit(info, range->entry)))
		visit_places(info, unit, address, visit, data);
	page_out(info);
}
