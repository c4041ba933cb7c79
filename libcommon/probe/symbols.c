// SPDX-License-Identifier: MIT
#include "probe/symbols.h"

#include <unistd.h>

#include "probe/golang.h"

#define NAMES_CHUNK (128 << 10)
#define WANTED_NAME_MAX 1024
#define WINDOW_MIN (1 << 10)
#define WINDOW_MAX (64 << 10)

typedef int visit_fn(const struct symbol *symbol, void *data);

struct walk {
	visit_fn *visit;
	void *data;
	/* If set, only tables that mention one of these names are read. */
	const struct wanted_function *wanted;
	size_t count;
	bool is_frugal;
	const struct symbol_filter *filter;
};

static bool chunk_mentions(const struct walk *walk, const char *chunk, size_t len)
{
	for (size_t i = 0; i < walk->count; i++) {
		const char *name = walk->wanted[i].name;

		if (!walk->wanted[i].address &&
		    memmem(chunk, len, name, min(strcspn(name, "*"), WANTED_NAME_MAX)))
			return true;
	}
	return false;
}

/*
 * Most searches are for another runtime's functions, and Node has 12 MB of names. Passing them
 * through a small buffer takes a tenth of the time and none of the memory that loading them does.
 */
static bool names_mention(const struct binary *binary, Elf_Scn *names, const struct walk *walk)
{
	static char chunk[NAMES_CHUNK + WANTED_NAME_MAX];
	GElf_Shdr header;

	if (!walk->wanted || !section_is_readable(names, &header))
		return true;
	for (u64 at = 0; at < header.sh_size; at += NAMES_CHUNK) {
		ssize_t len = pread(binary->fd, chunk, min(sizeof(chunk), header.sh_size - at),
				    (off_t)(header.sh_offset + at));

		if (len <= 0 || chunk_mentions(walk, chunk, len))
			return len > 0;
	}
	return false;
}

/* A section: all of it in @whole, or else the part that was last needed. */
struct window {
	Elf_Data *whole;
	int fd;
	GElf_Shdr section;
	u64 start;
	size_t len;
	char *bytes; /* WINDOW_MAX of them */
};

static bool window_open(struct window *window, Elf_Scn *section, const struct walk *walk)
{
	if (!section_is_readable(section, &window->section))
		return false;
	if (walk->is_frugal)
		window->bytes = malloc(WINDOW_MAX);
	else
		window->whole = section_data(section);
	return window->bytes || window->whole;
}

static void window_move(struct window *window, u64 offset, size_t want)
{
	u64 left = window->section.sh_size - min(offset, window->section.sh_size);
	ssize_t len = pread(window->fd, window->bytes, min(want, left),
			    (off_t)(window->section.sh_offset + offset));

	window->start = offset;
	window->len = len > 0 ? len : 0;
}

/* NULL for a name that has no end within reach. */
static const char *name_at(struct window *names, u64 offset)
{
	const char *bytes = names->whole ? names->whole->d_buf : names->bytes;
	u64 len = names->whole ? names->whole->d_size : names->len, skip = offset - names->start;

	if (skip < len && (!bytes[len - 1] || memchr(bytes + skip, 0, min(len - skip, WINDOW_MAX))))
		return bytes + skip;
	for (size_t want = WINDOW_MIN; names->bytes && want <= WINDOW_MAX; want *= 4) {
		window_move(names, offset, want);
		if (memchr(names->bytes, 0, names->len))
			return names->bytes;
	}
	return NULL;
}

static bool next_entry(struct window *table, int index, GElf_Sym *entry)
{
	u64 offset = index * sizeof(*entry);

	if (table->whole)
		return gelf_getsym(table->whole, index, entry);
	if (offset + sizeof(*entry) > table->start + table->len)
		window_move(table, offset, WINDOW_MAX);
	if (table->len < sizeof(*entry))
		return false;
	memcpy(entry, table->bytes + (offset - table->start), sizeof(*entry));
	return true;
}

static bool passes(const struct walk *walk, const struct symbol *symbol)
{
	const struct symbol_filter *filter = walk->filter;

	return !filter ||
	       ((symbol->size > STRETCH_BYTES || filter->is_near[stretch_of(symbol->address)] ||
		 filter->is_near[stretch_of(symbol->address + symbol->size)]) &&
		filter->wants(symbol, walk->data));
}

static int visit_entries(struct window *table, struct window *names, const struct walk *walk)
{
	GElf_Sym entry;
	int result = 0;

	for (int i = 0; !result && next_entry(table, i, &entry); i++) {
		int kind = GELF_ST_TYPE(entry.st_info);
		struct symbol symbol = { NULL, entry.st_value, entry.st_size, kind == STT_FUNC };

		if (!passes(walk, &symbol) || entry.st_shndx == SHN_UNDEF || !entry.st_name ||
		    (kind != STT_FUNC && kind != STT_OBJECT && kind != STT_NOTYPE))
			continue;
		symbol.name = name_at(names, entry.st_name);
		result = symbol.name ? walk->visit(&symbol, walk->data) : 0;
	}
	return result;
}

static int visit_table(struct binary *binary, u32 type, const struct walk *walk)
{
	GElf_Shdr header;
	Elf_Scn *symbols = binary_section_of_type(binary, type, &header);
	Elf_Scn *strings = symbols ? elf_getscn(binary->elf, header.sh_link) : NULL;
	struct window table = { .fd = binary->fd }, names = table;
	int result = 0;

	if (strings && names_mention(binary, strings, walk) && window_open(&table, symbols, walk) &&
	    window_open(&names, strings, walk))
		result = visit_entries(&table, &names, walk);
	free(table.bytes);
	free(names.bytes);
	return result;
}

static int visit_debug_file(struct binary *binary, const struct walk *walk)
{
	struct binary *debug = binary_debug_file(binary);
	int result = debug ? visit_table(debug, SHT_SYMTAB, walk) : 0;

	binary_free(debug);
	return result;
}

static int visit_all(struct binary *binary, const struct walk *walk)
{
	GElf_Shdr header;
	int result = visit_table(binary, SHT_DYNSYM, walk);

	if (result)
		return result;
	if (binary_section_of_type(binary, SHT_SYMTAB, &header))
		return visit_table(binary, SHT_SYMTAB, walk);
	return go_functions_each(binary, walk->visit, walk->data) ?: visit_debug_file(binary, walk);
}

int symbols_each(struct binary *binary, visit_fn *visit, void *data)
{
	return visit_all(binary, &(struct walk){ visit, data });
}

int symbols_each_wanted(struct binary *binary, const struct symbol_filter *filter, visit_fn *visit,
			void *data)
{
	bool is_native = binary->header.e_ident[EI_CLASS] == ELFCLASS64 &&
			 binary->header.e_ident[EI_DATA] == ELFDATA2LSB;

	return visit_all(binary,
			 &(struct walk){ visit, data, .is_frugal = is_native, .filter = filter });
}

int symbols_each_frugally(struct binary *binary, visit_fn *visit, void *data)
{
	return symbols_each_wanted(binary, NULL, visit, data);
}

int symbols_each_once(struct binary *binary, visit_fn *visit, void *data)
{
	GElf_Shdr header;

	if (binary_section_of_type(binary, SHT_SYMTAB, &header))
		return visit_table(binary, SHT_SYMTAB, &(struct walk){ visit, data });
	return symbols_each(binary, visit, data);
}

int symbols_mentioning(struct binary *binary, const char *word, visit_fn *visit, void *data)
{
	return visit_all(binary,
			 &(struct walk){ visit, data, &(struct wanted_function){ word }, 1 });
}

struct search {
	struct wanted_function *wanted;
	size_t count;
	size_t found;
};

static bool is_wanted(const char *wanted, const char *name)
{
	while (*wanted && *wanted == *name)
		wanted++, name++;
	if (streq(wanted, "*"))
		return !strstr(name, ".cold");
	return !*wanted && !*name;
}

static int visit_wanted(const struct symbol *symbol, void *data)
{
	struct search *search = data;

	for (size_t i = 0; symbol->is_function && symbol->address && i < search->count; i++) {
		struct wanted_function *wanted = &search->wanted[i];

		if (!wanted->address && is_wanted(wanted->name, symbol->name)) {
			wanted->address = symbol->address;
			wanted->size = symbol->size;
			search->found++;
		}
	}
	return search->found == search->count;
}

size_t functions_find(struct binary *binary, struct wanted_function *wanted, size_t count)
{
	struct search search = { .wanted = wanted, .count = count };

	for (size_t i = 0; i < count; i++)
		wanted[i].address = wanted[i].size = 0;
	visit_all(binary, &(struct walk){ visit_wanted, &search, wanted, count });
	return search.found;
}

bool is_node_addon(struct binary *binary)
{
	return functions_find(binary, &(struct wanted_function){ "napi_register_module_v1" }, 1);
}
