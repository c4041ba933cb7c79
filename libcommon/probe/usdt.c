// SPDX-License-Identifier: MIT
/* Reads and indexes a file's stapsdt notes, and checks the instruction at each site. */
#include "probe/usdt.h"

#include <stdio.h>

#define NT_STAPSDT 3
#define NOTE_TEXT_MAX 16384

/* Attached to a binary, to index @binary->usdts and to free them with it. */
struct notes {
	struct binary *binary;	/* NULL until the notes are loaded */
	struct map first_sites; /* provider, NUL, name -> 1 + the index of the probe's first site */
};

static void free_notes(void *data)
{
	struct notes *notes = data;

	if (!notes->binary)
		return;
	vec_for_each(usdt, &notes->binary->usdts) {
		free(usdt->provider);
		free(usdt->function);
	}
	vec_free(&notes->binary->usdts);
	map_free(&notes->first_sites);
}

static const struct attachment_type notes_type = { sizeof(struct notes), .free = free_notes };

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
	/* Three extra NULs terminate all three strings, whatever the note holds. */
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

static int add_note(struct notes *notes, u64 base, const char *note, size_t len)
{
	struct binary *binary = notes->binary;
	size_t *first;
	struct usdt usdt;
	int err = usdt_parse(&binary->header, base, note, len, &usdt);

	if (err)
		return err;
	/* lld and mold keep the note, with address 0, when they discard the code of a site. */
	if (!usdt.address && binary->header.e_type != ET_REL) {
		free(usdt.provider);
		return 0;
	}
	usdt.binary = binary;
	usdt.index = binary->usdts.len;
	first = map_ensure(&notes->first_sites, usdt.provider,
			   usdt.name + strlen(usdt.name) - usdt.provider, sizeof(*first));
	err = first ? vec_push(&binary->usdts, usdt) : fail_memory();
	if (err)
		free(usdt.provider);
	else if (!*first)
		*first = usdt.index + 1;
	return err;
}

static int read_notes(struct notes *notes, Elf_Data *data, u64 base)
{
	const char *bytes = data->d_buf;
	size_t at = 0, next, name, descriptor, skipped = 0;
	GElf_Nhdr note;

	for (; (next = gelf_getnote(data, at, &note, &name, &descriptor)); at = next) {
		int err = -E2BIG;

		if (note.n_type != NT_STAPSDT || note.n_namesz != sizeof("stapsdt") ||
		    memcmp(bytes + name, "stapsdt", sizeof("stapsdt")) != 0)
			continue;
		if (notes->binary->usdts.len < USDT_SITES_MAX)
			err = add_note(notes, base, bytes + descriptor, note.n_descsz);
		if (err == -ENOMEM)
			return err;
		skipped += err != 0;
	}
	if (skipped || at < data->d_size)
		log_warn(
			"%s has probe notes that are damaged or past the limit of %d; they are left out",
			notes->binary->path, USDT_SITES_MAX);
	return 0;
}

int usdt_load(struct binary *binary)
{
	struct notes *notes = attachment_get(&binary->attachments, &notes_type, binary);
	GElf_Shdr header;
	Elf_Data *data;

	if (!notes || notes->binary)
		return notes ? 0 : fail_memory();
	notes->binary = binary;
	data = section_data(binary_section(binary, ".note.stapsdt", &header));
	if (!data)
		return 0;
	return read_notes(notes, data,
			  binary_section(binary, ".stapsdt.base", &header) ? header.sh_addr : 0);
}

bool usdt_is(const struct usdt *usdt, const char *provider, const char *name)
{
	return streq(usdt->name, name) && streq(usdt->provider, provider);
}

const struct usdt *usdt_find(const struct binary *binary, const char *provider, const char *name)
{
	const struct notes *notes = attachment_find(&binary->attachments, &notes_type);
	char key[NOTE_TEXT_MAX];
	size_t len = snprintf(key, sizeof(key), "%s%c%s", provider, '\0', name);
	const size_t *first =
		notes && len < sizeof(key) ? map_find(&notes->first_sites, key, len) : NULL;

	return first ? &binary->usdts.items[*first - 1] : NULL;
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
