// SPDX-License-Identifier: MIT
#include "probe/usdt.h"

#include <stdio.h>

#include "probe/symbols.h"
#include "probe/syntax.h"

#define NT_STAPSDT 3
#define NOTE_TEXT_MAX 16384

/* Notes are aligned to four bytes only, and are in the byte order of the file. */
static u64 read_word(const GElf_Ehdr *header, const char *at, size_t size)
{
	bool big_endian = header->e_ident[EI_DATA] == ELFDATA2MSB;
	u64 word = 0;

	for (size_t i = 0; i < size; i++)
		word = word << 8 | (u8)at[big_endian ? i : size - 1 - i];
	return word;
}

int usdt_parse(const GElf_Ehdr *header, u64 base, const char *note, size_t len, struct usdt *usdt)
{
	size_t word = header->e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
	u64 linked_base, shift;
	char *text;

	if (len <= 3 * word || len > NOTE_TEXT_MAX)
		return -EINVAL;
	len -= 3 * word;
	/* With NULs after it, so that all three strings end, whatever the note holds. */
	text = calloc(len + 3, 1);
	if (!text)
		return fail_memory();
	memcpy(text, note + 3 * word, len);
	*usdt = (struct usdt){ .provider = text };
	usdt->name = text + strlen(text) + 1;
	usdt->arguments = usdt->name + strlen(usdt->name) + 1;
	if (usdt->arguments > text + len) {
		free(text);
		return -EINVAL;
	}
	/* prelink moves sections, and not the addresses in notes. */
	linked_base = read_word(header, note + word, word);
	shift = base && linked_base ? base - linked_base : 0;
	usdt->address = read_word(header, note, word) + shift;
	usdt->semaphore = read_word(header, note + 2 * word, word);
	if (usdt->semaphore)
		usdt->semaphore += shift;
	return 0;
}

/* By the provider, a NUL and the name, as they lie in the note. */
static int index_site(struct binary *binary, const struct usdt *usdt)
{
	size_t *number =
		map_ensure(&binary->first_sites, usdt->provider,
			   usdt->name + strlen(usdt->name) - usdt->provider, sizeof(*number));

	if (!number)
		return fail_memory();
	*number = *number ?: usdt->index + 1;
	return 0;
}

static int add_note(struct binary *binary, u64 base, const char *note, size_t len)
{
	struct usdt usdt;
	int err = usdt_parse(&binary->header, base, note, len, &usdt);

	if (err)
		return err;
	/* lld and mold leave this of a site in code that they discarded. */
	if (!usdt.address && binary->header.e_type != ET_REL) {
		free(usdt.provider);
		return 0;
	}
	usdt.binary = binary;
	usdt.index = binary->usdts.len;
	err = vec_push(&binary->usdts, usdt);
	if (err)
		free(usdt.provider);
	return err ?: index_site(binary, &usdt);
}

static int read_notes(struct binary *binary, Elf_Data *data, u64 base)
{
	const char *bytes = data->d_buf;
	size_t at = 0, next, name, descriptor, skipped = 0;
	GElf_Nhdr note;

	for (; (next = gelf_getnote(data, at, &note, &name, &descriptor)); at = next) {
		int err = -E2BIG;

		if (note.n_type != NT_STAPSDT || note.n_namesz != sizeof("stapsdt") ||
		    memcmp(bytes + name, "stapsdt", sizeof("stapsdt")) != 0)
			continue;
		if (binary->usdts.len < USDT_SITES_MAX)
			err = add_note(binary, base, bytes + descriptor, note.n_descsz);
		if (err == -ENOMEM)
			return err;
		skipped += err != 0;
	}
	if (skipped || at < data->d_size)
		log_warn(
			"%s has probe notes that are damaged or past the limit of %d; they are left out",
			binary->path, USDT_SITES_MAX);
	return 0;
}

int usdt_load(struct binary *binary)
{
	GElf_Shdr header;
	Elf_Data *data;

	if (binary->has_usdts)
		return 0;
	binary->has_usdts = true;
	data = section_data(binary_section(binary, ".note.stapsdt", &header));
	if (!data)
		return 0;
	return read_notes(binary, data,
			  binary_section(binary, ".stapsdt.base", &header) ? header.sh_addr : 0);
}

void usdt_unload(struct binary *binary)
{
	vec_for_each(usdt, &binary->usdts) {
		free(usdt->provider);
		free(usdt->function);
	}
	vec_free(&binary->usdts);
	map_free(&binary->first_sites);
	map_free(&binary->operand_symbols);
}

bool usdt_is(const struct usdt *usdt, const char *provider, const char *name)
{
	return streq(usdt->name, name) && streq(usdt->provider, provider);
}

const struct usdt *usdt_find(const struct binary *binary, const char *provider, const char *name)
{
	char key[NOTE_TEXT_MAX];
	size_t len = snprintf(key, sizeof(key), "%s%c%s", provider, '\0', name);
	const size_t *number = len < sizeof(key) ? map_find(&binary->first_sites, key, len) : NULL;

	return number ? &binary->usdts.items[*number - 1] : NULL;
}

/* What the file's tables say of a name in an operand. */
struct operand_symbol {
	u64 address;
	bool is_found, is_ambiguous;
};

static void parse_operands(const struct usdt *usdt,
			   bool (*resolve)(void *data, const char *name, u64 *address),
			   struct operands *operands)
{
	const struct operand_context context = {
		.machine = usdt->binary->header.e_machine,
		.site = usdt->address,
		.resolve = resolve,
		.data = usdt->binary,
	};

	operands_parse(usdt->arguments, &context, operands);
}

static bool ask_for(void *data, const char *name, u64 *address)
{
	struct binary *binary = data;

	*address = 0;
	return map_ensure(&binary->operand_symbols, name, strlen(name),
			  sizeof(struct operand_symbol));
}

static int answer(const struct symbol *symbol, void *wanted)
{
	struct operand_symbol *known =
		map_find(wanted, symbol->name, strnlen(symbol->name, WORD_MAX));

	if (known) {
		known->is_ambiguous |= known->is_found && known->address != symbol->address;
		known->address = symbol->address;
		known->is_found = true;
	}
	return 0;
}

/* The first name that is needed has those of all sites looked up, in one pass over the symbols. */
static bool resolve(void *data, const char *name, u64 *address)
{
	struct binary *binary = data;
	const struct operand_symbol *known;
	struct operands unused;

	/* The assembler keeps no .L label, so there is no use in reading every symbol. */
	if (starts_with(name, ".L"))
		return false;
	if (!binary->operand_symbols.len && ask_for(binary, name, address)) {
		vec_for_each(usdt, &binary->usdts)
			parse_operands(usdt, ask_for, &unused);
		symbols_each(binary, answer, &binary->operand_symbols);
	}
	known = map_find(&binary->operand_symbols, name, strlen(name));
	if (!known || !known->is_found || known->is_ambiguous)
		return false;
	*address = known->address;
	return true;
}

void usdt_operands(const struct usdt *usdt, struct operands *operands)
{
	parse_operands(usdt, resolve, operands);
}

static bool has_code(const struct usdt *usdt, const u8 *code, size_t len)
{
	u8 bytes[16];

	return binary_read(usdt->binary, usdt->address, bytes, len) && !memcmp(bytes, code, len);
}

enum nop_kind usdt_nop(const struct usdt *usdt)
{
	static const u8 x86[] = { 0x90, 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0 };
	static const u8 arm64[] = { 0x1f, 0x20, 0x03, 0xd5 };

	if (usdt->binary->header.e_machine == EM_AARCH64)
		return has_code(usdt, arm64, sizeof(arm64)) ? NOP_PLAIN : NOP_NONE;
	if (has_code(usdt, x86, sizeof(x86)))
		return NOP_THEN_LONG;
	/* Some emitters put a longer nop at the note's own address. */
	return has_code(usdt, x86, 1) || has_code(usdt, x86 + 1, 4) || has_code(usdt, x86 + 3, 2) ?
		       NOP_PLAIN :
		       NOP_NONE;
}
