// SPDX-License-Identifier: MIT
/* Reads a Go program's version and its function table (pclntab). */
#include "probe/golang.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

#define BUILD_INFO_VERSION_AT 32
#define BUILD_INFO_FLAGS_AT 15
#define BUILD_INFO_IS_INLINE 2

/* Offsets in runtime.moduledata. */
#define MODULE_TABLE_AT 0
#define MODULE_TEXT_AT 176

/* runtime.pcHeader. The offsets count from its start. */
struct table_header {
	u32 magic;
	u8 zeroes[2];
	u8 instruction_size;
	u8 pointer_size;
	u64 function_count;
	u64 file_count;
	u64 text; /* 0 from Go 1.26 on */
	u64 names_at;
	u64 units_at, files_at, values_at;
	u64 functions_at;
};

/* There is one entry for each function, and a last one that gives the end of the code. */
struct function_entry {
	u32 start;     /* from the start of the text */
	u32 record_at; /* from the first entry */
};

struct function_record {
	u32 start;
	u32 name_at;
};

static bool read_header(const char *table, size_t size, struct table_header *header)
{
	if (size < sizeof(*header))
		return false;
	memcpy(header, table, sizeof(*header));
	return (header->magic == MAGIC_1_18 || header->magic == MAGIC_1_20) && !header->zeroes[0] &&
	       !header->zeroes[1] && header->pointer_size == sizeof(u64) &&
	       header->names_at >= sizeof(*header) && header->names_at < header->functions_at &&
	       header->functions_at < size &&
	       header->function_count <
		       (size - header->functions_at) / sizeof(struct function_entry);
}

int go_table_each(const void *table, size_t size, u64 text, symbol_visitor *visit, void *data)
{
	struct table_header header;
	const char *names, *functions;
	int result = 0;

	if (!read_header(table, size, &header))
		return 0;
	names = (const char *)table + header.names_at;
	functions = (const char *)table + header.functions_at;
	/* Only names that start before the last NUL are sure to be terminated. */
	for (u64 i = 0,
		 names_size = (const char *)(memrchr(names, 0, functions - names) ?: names) - names;
	     !result && i < header.function_count; i++) {
		struct function_entry entries[2];
		struct function_record record;

		memcpy(entries, functions + i * sizeof(*entries), sizeof(entries));
		if (entries[0].record_at + sizeof(record) > size - header.functions_at)
			break;
		memcpy(&record, functions + entries[0].record_at, sizeof(record));
		if (record.start != entries[0].start || entries[1].start < record.start ||
		    record.name_at >= names_size)
			break;
		result = visit(&(struct symbol){ names + record.name_at, text + record.start,
						 entries[1].start - record.start, true },
			       data);
	}
	return result;
}

static Elf_Data *named_data(struct binary *binary, const char *name, GElf_Shdr *header)
{
	return section_data(binary_section(binary, name, header));
}

bool is_go(struct binary *binary)
{
	GElf_Shdr header;

	return binary_section(binary, ".go.buildinfo", &header) ||
	       binary_section(binary, ".gopclntab", &header);
}

unsigned int go_version(struct binary *binary)
{
	GElf_Shdr header;
	Elf_Data *data = named_data(binary, ".go.buildinfo", &header);
	char text[32] = "";
	const char *version;

	if (!data || data->d_size < BUILD_INFO_VERSION_AT + sizeof(text) ||
	    !(((const u8 *)data->d_buf)[BUILD_INFO_FLAGS_AT] & BUILD_INFO_IS_INLINE))
		return 0;
	/* Skip the string's length, which takes one byte in every release. */
	memcpy(text, (const char *)data->d_buf + BUILD_INFO_VERSION_AT + 1, sizeof(text) - 1);
	version = strstr(text, "go1.");
	return version ? strtoul(version + strlen("go1."), NULL, 10) : 0;
}

/* In a position-independent file, the linker may leave a pointer's value in its relocation only. */
static u64 read_pointer(struct binary *binary, u64 address)
{
	GElf_Shdr header;
	Elf_Data *relocations;
	GElf_Rela relocation;
	u64 value = 0;

	if (!binary_read(binary, address, &value, sizeof(value)) || value)
		return value;
	relocations =
		named_data(binary, ".rela.dyn", &header) ?: named_data(binary, ".rela", &header);
	for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++) {
		if (relocation.r_offset == address && !GELF_R_SYM(relocation.r_info))
			return relocation.r_addend;
	}
	return 0;
}

/*
 * The address that the table's offsets count from, or 0. It is not that of .text, which under cgo
 * begins with C code. A wrong guess would put breakpoints inside instructions.
 */
static u64 find_text(struct binary *binary, u64 table)
{
	u64 text = read_pointer(binary, table + offsetof(struct table_header, text));
	GElf_Shdr module;

	if (text || !binary_section(binary, ".go.module", &module) ||
	    read_pointer(binary, module.sh_addr + MODULE_TABLE_AT) != table)
		return text;
	return read_pointer(binary, module.sh_addr + MODULE_TEXT_AT);
}

int go_functions_each(struct binary *binary, symbol_visitor *visit, void *data)
{
	/* In an older PIE, an external linker merges the table into .data.rel.ro. */
	static const char *const sections[] = { ".gopclntab", ".data.rel.ro.gopclntab",
						".data.rel.ro" };
	Elf_Data *bytes = NULL;
	struct table_header header;
	GElf_Shdr section;

	for (size_t i = 0; !bytes && i < ARRAY_SIZE(sections) && is_go(binary); i++)
		bytes = named_data(binary, sections[i], &section);
	for (size_t at = 0; bytes && at < bytes->d_size; at += sizeof(u64)) {
		const char *table = (const char *)bytes->d_buf + at;
		u64 text;

		if (!read_header(table, bytes->d_size - at, &header))
			continue;
		text = find_text(binary, section.sh_addr + at);
		return text ? go_table_each(table, bytes->d_size - at, text, visit, data) : 0;
	}
	return 0;
}
