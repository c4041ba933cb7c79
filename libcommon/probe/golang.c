// SPDX-License-Identifier: MIT
/* Reads a Go program's version, and the functions and inlined calls in its table (pclntab). */
#include "probe/golang.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

#define BUILD_INFO_VERSION_AT 32
#define BUILD_INFO_FLAGS_AT 15
#define BUILD_INFO_IS_INLINE 2

/* Offsets in runtime.moduledata. */
#define MODULE_TABLE_AT 0
#define MODULE_TEXT_AT 176

#define NO_FUNCDATA (~0U)
#define INLINE_WORK_MAX (1 << 23) /* values and calls that are read in one file */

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
	u32 unused[5];
	u32 pcdata_count;
};

/* What differs between the two versions of the table. */
struct table_layout {
	size_t record_size;		/* of runtime._func, whose last byte counts its funcdata */
	size_t call_size, call_name_at; /* runtime.inlinedCall */
	size_t module_funcdata_at;	/* runtime.moduledata.gofunc */
};

static const struct table_layout layout_1_18 = { 40, 20, 12, 304 },
				 layout_1_20 = { 44, 16, 4, 320 };

/* The function table of a file. */
struct table {
	const char *bytes;
	size_t size;
	u64 address;
	struct table_header header;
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

/*
 * The address that the table's offsets count from, or 0. It is not that of .text, which under cgo
 * begins with C code. A wrong guess would put breakpoints inside instructions.
 */
static u64 find_text(struct binary *binary, u64 table)
{
	u64 text = binary_read_pointer(binary, table + offsetof(struct table_header, text));
	GElf_Shdr module;

	if (text || !binary_section(binary, ".go.module", &module) ||
	    binary_read_pointer(binary, module.sh_addr + MODULE_TABLE_AT) != table)
		return text;
	return binary_read_pointer(binary, module.sh_addr + MODULE_TEXT_AT);
}

static bool find_table(struct binary *binary, struct table *table)
{
	/* In an older PIE, an external linker merges the table into .data.rel.ro. */
	static const char *const sections[] = { ".gopclntab", ".data.rel.ro.gopclntab",
						".data.rel.ro" };
	Elf_Data *bytes = NULL;
	GElf_Shdr section;

	for (size_t i = 0; !bytes && i < ARRAY_SIZE(sections) && is_go(binary); i++)
		bytes = named_data(binary, sections[i], &section);
	for (size_t at = 0; bytes && at < bytes->d_size; at += sizeof(u64)) {
		*table = (struct table){ (const char *)bytes->d_buf + at, bytes->d_size - at,
					 section.sh_addr + at };
		if (read_header(table->bytes, table->size, &table->header))
			return true;
	}
	return false;
}

int go_functions_each(struct binary *binary, symbol_visitor *visit, void *data)
{
	struct table table;
	u64 text = find_table(binary, &table) ? find_text(binary, table.address) : 0;

	return text ? go_table_each(table.bytes, table.size, text, visit, data) : 0;
}

/* The address of runtime.moduledata, or 0. It begins with pointers to the table and its names. */
static u64 find_module(struct binary *binary, const struct table *table)
{
	const u64 start[] = { table->address, table->address + table->header.names_at };
	GElf_Shdr section;
	const char *found;
	Elf_Data *data;

	if (binary_section(binary, ".go.module", &section))
		return section.sh_addr;
	data = named_data(binary, ".noptrdata", &section);
	found = data ? memmem(data->d_buf, data->d_size, start, sizeof(start)) : NULL;
	return found ? section.sh_addr + (found - (const char *)data->d_buf) : 0;
}

void go_table_locate(struct binary *binary, struct go_table_parts *result)
{
	const struct table_layout *layout;
	struct table table;
	u64 module;

	if (!find_table(binary, &table))
		return;
	layout = table.header.magic == MAGIC_1_18 ? &layout_1_18 : &layout_1_20;
	module = find_module(binary, &table);
	*result = (struct go_table_parts){
		.text = find_text(binary, table.address),
		.names = table.address + table.header.names_at,
		.units = table.address + table.header.units_at,
		.files = table.address + table.header.files_at,
		.values = table.address + table.header.values_at,
		.functions = table.address + table.header.functions_at,
		.funcdata =
			module ? binary_read_pointer(binary, module + layout->module_funcdata_at) :
				 0,
		.function_count = table.header.function_count,
		.instruction_size = table.header.instruction_size,
		.record_size = layout->record_size,
		.call_size = layout->call_size,
		.call_name_at = layout->call_name_at,
	};
}

struct inline_search {
	struct binary *binary;
	struct table table;
	const struct table_layout *layout;
	u64 funcdata; /* the address that its offsets count from */
	size_t work;
	symbol_visitor *visit;
	void *data;
};

/* 0 outside the table. */
static u32 table_word(const struct table *table, u64 at)
{
	u32 word = 0;

	if (at <= table->size - sizeof(word))
		memcpy(&word, table->bytes + at, sizeof(word));
	return word;
}

static u32 read_varint(const struct table *table, u64 *at)
{
	u32 value = 0;

	for (int shift = 0; shift < 32 && *at < table->size; shift += 7) {
		u8 byte = table->bytes[(*at)++];

		value |= (u32)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			break;
	}
	return value;
}

/*
 * An inline tree does not record its length, so take the highest index that the code refers to.
 * The indexes are pairs of differences, of the value (zigzag-encoded) and of the address.
 */
static s64 count_inlined_calls(struct inline_search *search, u32 indexes_at)
{
	u64 at = search->table.header.values_at + indexes_at;
	s64 index = -1, count = 0;

	for (bool is_first = true; search->work++ < INLINE_WORK_MAX; is_first = false) {
		u32 change = read_varint(&search->table, &at);

		if (!change && !is_first)
			break;
		index += change & 1 ? ~(s64)(change >> 1) : change >> 1;
		count = max(count, index + 1);
		read_varint(&search->table, &at);
	}
	return count;
}

/* NULL unless a whole name starts at that offset. */
static const char *name_at(const struct table *table, u32 offset)
{
	u64 at = table->header.names_at + offset;

	if (at >= table->header.functions_at || (offset && table->bytes[at - 1]))
		return NULL;
	return memchr(table->bytes + at, 0, min(table->header.functions_at - at, 4096)) ?
		       table->bytes + at :
		       NULL;
}

static int visit_inline_tree(struct inline_search *search, u64 record)
{
	const struct table_layout *layout = search->layout;
	const struct table *table = &search->table;
	u64 pcdata = record + layout->record_size;
	u64 pcdata_count =
		table_word(table, record + offsetof(struct function_record, pcdata_count));
	u32 funcdata_count = table_word(table, pcdata - sizeof(u32)) >> 24;
	u32 indexes = table_word(table, pcdata + GO_PCDATA_INLINE_INDEX * sizeof(u32));
	u32 tree =
		table_word(table, pcdata + (pcdata_count + GO_FUNCDATA_INLINE_TREE) * sizeof(u32));
	u64 call = search->funcdata + tree;
	int result = 0;

	if (pcdata_count <= GO_PCDATA_INLINE_INDEX || funcdata_count <= GO_FUNCDATA_INLINE_TREE ||
	    !indexes || tree == NO_FUNCDATA)
		return 0;
	for (s64 left = count_inlined_calls(search, indexes);
	     !result && left > 0 && search->work++ < INLINE_WORK_MAX;
	     left--, call += layout->call_size) {
		struct symbol callee = { .is_function = true };
		u32 offset;

		if (!binary_read(search->binary, call + layout->call_name_at, &offset,
				 sizeof(offset)) ||
		    !(callee.name = name_at(table, offset)))
			break;
		result = search->visit(&callee, search->data);
	}
	return result;
}

int go_inlined_calls_each(struct binary *binary, symbol_visitor *visit, void *data)
{
	struct inline_search search = { binary, .visit = visit, .data = data };
	const struct table_header *header = &search.table.header;
	u64 module = find_table(binary, &search.table) ? find_module(binary, &search.table) : 0;
	int result = 0;

	if (!module)
		return 0;
	search.layout = header->magic == MAGIC_1_18 ? &layout_1_18 : &layout_1_20;
	search.funcdata = binary_read_pointer(binary, module + search.layout->module_funcdata_at);
	for (u64 i = 0; !result && i < header->function_count; i++) {
		u64 entry = header->functions_at + i * sizeof(struct function_entry);
		u32 record = table_word(&search.table,
					entry + offsetof(struct function_entry, record_at));

		result = visit_inline_tree(&search, header->functions_at + record);
	}
	return result;
}
