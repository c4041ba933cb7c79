// SPDX-License-Identifier: MIT
/* Reads ELF symbol tables, and searches them for functions by name. */
#include "probe/symbols.h"

#include <unistd.h>

#include "probe/debugfile.h"
#include "probe/golang.h"

#define NAMES_CHUNK (64 << 10)
#define WANTED_NAME_MAX 1024
#define SYMBOL_NAME_MAX (64 << 10)

struct walk {
	symbol_visitor *visit;
	void *data;
	/* If set, only tables that mention one of these names are read. */
	const struct wanted_function *wanted;
	size_t count;
};

/*
 * Whether the string table contains a wanted name that is not found yet. Most searches are for
 * another runtime's functions, and Node has 12 MB of names. Scanning them through a small buffer
 * takes a tenth of the time that loading them does, and none of the memory.
 */
static bool names_mention(int fd, const GElf_Shdr *names, const struct walk *walk)
{
	char chunk[NAMES_CHUNK + WANTED_NAME_MAX]; /* chunks overlap, so that no name is split */

	for (u64 at = 0; at < names->sh_size; at += NAMES_CHUNK) {
		ssize_t len = pread(fd, chunk, min(sizeof(chunk), names->sh_size - at),
				    (off_t)(names->sh_offset + at));

		for (size_t i = 0; len > 0 && i < walk->count; i++) {
			const char *name = walk->wanted[i].name;

			if (!walk->wanted[i].address &&
			    memmem(chunk, len, name, min(strcspn(name, "*"), WANTED_NAME_MAX)))
				return true;
		}
	}
	return false;
}

static int visit_entries(Elf_Data *table, const Elf_Data *names, const struct walk *walk)
{
	GElf_Sym entry;
	int result = 0;

	for (int i = 0; !result && table && names && gelf_getsym(table, i, &entry); i++) {
		int kind = GELF_ST_TYPE(entry.st_info);
		struct symbol symbol = { NULL, entry.st_value, entry.st_size, kind == STT_FUNC };

		if (entry.st_shndx == SHN_UNDEF || !entry.st_name ||
		    entry.st_name >= names->d_size ||
		    (kind != STT_FUNC && kind != STT_OBJECT && kind != STT_NOTYPE))
			continue;
		symbol.name = (const char *)names->d_buf + entry.st_name;
		if (memchr(symbol.name, 0, min(names->d_size - entry.st_name, SYMBOL_NAME_MAX)))
			result = walk->visit(&symbol, walk->data);
	}
	return result;
}

static int visit_table(struct binary *binary, u32 type, const struct walk *walk)
{
	GElf_Shdr header, names;
	Elf_Scn *table = binary_section_of_type(binary, type, &header);
	Elf_Scn *strings = table ? elf_getscn(binary->elf, header.sh_link) : NULL;
	int result;

	if (!section_is_readable(strings, &names) ||
	    (walk->wanted && !names_mention(binary->fd, &names, walk)))
		return 0;
	result = visit_entries(section_data(table), section_data(strings), walk);
	/* Searches by name come in series, so only they leave the table in memory. */
	if (!walk->wanted)
		binary_forget(binary);
	return result;
}

static int visit_debug_file(struct binary *binary, const struct walk *walk)
{
	struct binary *debug = debug_file_open(binary) ?: debug_data_open(binary);
	int result = debug ? visit_table(debug, SHT_SYMTAB, walk) : 0;

	binary_free(debug);
	return result;
}

static int visit_all(struct binary *binary, bool skip_repeats, const struct walk *walk)
{
	GElf_Shdr header;
	bool has_symtab = binary_section_of_type(binary, SHT_SYMTAB, &header);
	int result = has_symtab && skip_repeats ? 0 : visit_table(binary, SHT_DYNSYM, walk);

	if (result || has_symtab)
		return result ?: visit_table(binary, SHT_SYMTAB, walk);
	return go_functions_each(binary, walk->visit, walk->data) ?: visit_debug_file(binary, walk);
}

int symbols_each(struct binary *binary, symbol_visitor *visit, void *data)
{
	return visit_all(binary, false, &(struct walk){ visit, data });
}

int symbols_each_once(struct binary *binary, symbol_visitor *visit, void *data)
{
	return visit_all(binary, true, &(struct walk){ visit, data });
}

int symbols_mentioning(struct binary *binary, const char *word, symbol_visitor *visit, void *data)
{
	return visit_all(binary, false,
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
	visit_all(binary, false, &(struct walk){ visit_wanted, &search, wanted, count });
	return search.found;
}

bool is_node_addon(struct binary *binary)
{
	return functions_find(binary, &(struct wanted_function){ "napi_register_module_v1" }, 1);
}
