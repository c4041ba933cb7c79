// SPDX-License-Identifier: MIT
#include "probe/symbols.h"

#include "probe/golang.h"

typedef int visit_fn(const struct symbol *symbol, void *data);

static int visit_table(struct binary *binary, u32 type, visit_fn *visit, void *data)
{
	GElf_Shdr header;
	Elf_Data *table = section_data(binary_section_of_type(binary, type, &header));
	Elf_Data *names = table ? section_data(elf_getscn(binary->elf, header.sh_link)) : NULL;
	GElf_Sym entry;
	int result = 0;

	if (!names || ((const char *)names->d_buf)[names->d_size - 1])
		return 0;
	for (int i = 0; !result && gelf_getsym(table, i, &entry); i++) {
		int kind = GELF_ST_TYPE(entry.st_info);

		if (entry.st_shndx == SHN_UNDEF || !entry.st_name ||
		    entry.st_name >= names->d_size ||
		    (kind != STT_FUNC && kind != STT_OBJECT && kind != STT_NOTYPE))
			continue;
		result = visit(&(struct symbol){ (const char *)names->d_buf + entry.st_name,
						 entry.st_value, entry.st_size, kind == STT_FUNC },
			       data);
	}
	return result;
}

static int visit_debug_file(struct binary *binary, visit_fn *visit, void *data)
{
	struct binary *debug = binary_debug_file(binary);
	int result = debug ? visit_table(debug, SHT_SYMTAB, visit, data) : 0;

	binary_free(debug);
	return result;
}

int symbols_each(struct binary *binary, visit_fn *visit, void *data)
{
	GElf_Shdr header;
	int result = visit_table(binary, SHT_DYNSYM, visit, data);

	if (result)
		return result;
	if (binary_section_of_type(binary, SHT_SYMTAB, &header))
		return visit_table(binary, SHT_SYMTAB, visit, data);
	return go_functions_each(binary, visit, data) ?: visit_debug_file(binary, visit, data);
}

struct unique {
	const char *name;
	u64 address;
	bool found;
};

static int visit_unique(const struct symbol *symbol, void *data)
{
	struct unique *unique = data;

	if (!streq(symbol->name, unique->name))
		return 0;
	if (unique->found && unique->address != symbol->address)
		return -EEXIST;
	unique->address = symbol->address;
	unique->found = true;
	return 0;
}

bool symbol_find_unique(struct binary *binary, const char *name, u64 *address)
{
	struct unique unique = { .name = name };

	if (symbols_each(binary, visit_unique, &unique) || !unique.found)
		return false;
	*address = unique.address;
	return true;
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
	symbols_each(binary, visit_wanted, &search);
	return search.found;
}
