// SPDX-License-Identifier: MIT-0
/*
 * Builds the ELF shared object that holds a provider's probes.
 *
 * A stub takes the address of the arguments, so that the note can name all twelve in the one form
 * that every tracer reads: an offset from a register. The file has a page or more for each of three
 * segments, at the same offsets as their addresses.
 */
#include "image.h"

#include <errno.h>
#include <libelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#if defined(__x86_64__) && defined(__LP64__)
#define MACHINE EM_X86_64
#define OPERAND_FORMAT "%s%s@%zu(%%rdi)"
/* nop; a 10-byte nop, which newer kernels can patch into a call; ret */
static const unsigned char stub[STUB_SIZE] = { 0x90, 0x66, 0x2e, 0x0f, 0x1f, 0x84,
					       0,    0,	   0,	 0,    0,    0xc3 };
#elif defined(__AARCH64EL__) && defined(__LP64__)
#define MACHINE EM_AARCH64
#define OPERAND_FORMAT "%s%s@[x0, %zu]"
/* nop, ret */
static const unsigned char stub[STUB_SIZE] = { 0x1f, 0x20, 0x03, 0xd5, 0xc0, 0x03, 0x5f, 0xd6 };
#else
#define MACHINE EM_NONE
#define OPERAND_FORMAT "%s%s@%zu"
static const unsigned char stub[STUB_SIZE];
#endif

#define NT_STAPSDT 3
#define SEGMENT_COUNT 5
#define NOTE_TEXT_MAX 512

enum section_number {
	HASH = 1,
	DYNSYM,
	DYNSTR,
	BASE,
	TEXT,
	DYNAMIC,
	PROBES,
	NOTES,
	SYMTAB,
	STRTAB,
	SECTION_NAMES,
	SECTION_COUNT,
};

static const struct section_kind {
	const char *name;
	Elf64_Word type;
	Elf64_Xword flags;
	Elf64_Word link;
	Elf64_Xword entry_size;
} kinds[SECTION_COUNT] = {
	[HASH] = { ".hash", SHT_HASH, SHF_ALLOC, DYNSYM, sizeof(Elf64_Word) },
	[DYNSYM] = { ".dynsym", SHT_DYNSYM, SHF_ALLOC, DYNSTR, sizeof(Elf64_Sym) },
	[DYNSTR] = { ".dynstr", SHT_STRTAB, SHF_ALLOC },
	[BASE] = { ".stapsdt.base", SHT_PROGBITS, SHF_ALLOC },
	[TEXT] = { ".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR },
	[DYNAMIC] = { ".dynamic", SHT_DYNAMIC, SHF_ALLOC | SHF_WRITE, DYNSTR, sizeof(Elf64_Dyn) },
	[PROBES] = { ".probes", SHT_PROGBITS, SHF_ALLOC | SHF_WRITE },
	[NOTES] = { ".note.stapsdt", SHT_NOTE },
	[SYMTAB] = { ".symtab", SHT_SYMTAB, 0, STRTAB, sizeof(Elf64_Sym) },
	[STRTAB] = { ".strtab", SHT_STRTAB },
	[SECTION_NAMES] = { ".shstrtab", SHT_STRTAB },
};

/* The sections are filled in order, so each can refer to the offsets of the earlier ones. */
struct image {
	FILE *stream;
	char *bytes;
	size_t size;
	size_t starts[SECTION_COUNT];
	size_t ends[SECTION_COUNT];
	const char *provider;
	struct pk_probe *const *probes;
	size_t count;
};

static void put(struct image *image, const void *data, size_t size)
{
	fwrite(data, 1, size, image->stream);
}

static void put_text(struct image *image, const char *text)
{
	put(image, text, strlen(text) + 1);
}

static void put_zeroes(struct image *image, size_t count)
{
	while (count--)
		fputc(0, image->stream);
}

static size_t position(const struct image *image)
{
	return (size_t)ftell(image->stream);
}

static void align(struct image *image, size_t boundary)
{
	put_zeroes(image, -position(image) % boundary);
}

static void put_dynamic(struct image *image)
{
	const Elf64_Dyn entries[] = {
		{ DT_HASH, { image->starts[HASH] } },	  { DT_SYMTAB, { image->starts[DYNSYM] } },
		{ DT_STRTAB, { image->starts[DYNSTR] } }, { DT_STRSZ, { 1 } },
		{ DT_SYMENT, { sizeof(Elf64_Sym) } },	  { DT_NULL, { 0 } },
	};

	put(image, entries, sizeof(entries));
}

static void put_note(struct image *image, size_t index)
{
	static const char *const sizes[] = { [PK_INT64] = "-8",
					     [PK_UINT64] = "8",
					     [PK_DOUBLE] = "8f",
					     [PK_STRING] = "8",
					     [PK_INT32] = "-4" };
	const struct pk_probe *probe = image->probes[index];
	const uint64_t addresses[] = { image->starts[TEXT] + index * STUB_SIZE, image->starts[BASE],
				       image->starts[PROBES] + index * sizeof(uint16_t) };
	char text[NOTE_TEXT_MAX];
	size_t len = (size_t)snprintf(text, sizeof(text), "%s%c%s%c", image->provider, 0,
				      probe->name, 0);

	for (size_t i = 0; i < probe->count; i++)
		len += (size_t)snprintf(text + len, sizeof(text) - len, OPERAND_FORMAT,
					i ? " " : "", sizes[probe->types[i]], i * sizeof(uint64_t));
	put(image,
	    &(Elf64_Nhdr){ sizeof("stapsdt"), (Elf64_Word)(sizeof(addresses) + len + 1),
			   NT_STAPSDT },
	    sizeof(Elf64_Nhdr));
	put_text(image, "stapsdt");
	put(image, addresses, sizeof(addresses));
	put(image, text, len + 1);
	align(image, 4);
}

static void put_symbols(struct image *image)
{
	Elf64_Sym symbol = { .st_name = 1,
			     .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
			     .st_shndx = TEXT,
			     .st_value = image->starts[TEXT],
			     .st_size = STUB_SIZE };

	put_zeroes(image, sizeof(symbol));
	for (size_t i = 0; i < image->count; i++) {
		put(image, &symbol, sizeof(symbol));
		symbol.st_name += (Elf64_Word)strlen(image->probes[i]->function) + 1;
		symbol.st_value += STUB_SIZE;
	}
}

static void put_contents(struct image *image, enum section_number number)
{
	/* The dynamic loader requires these tables, so give it one bucket and the null symbol. */
	if (number == HASH)
		put(image, (Elf64_Word[]){ 1, 1, 0, 0 }, 4 * sizeof(Elf64_Word));
	else if (number == DYNSYM)
		put_zeroes(image, sizeof(Elf64_Sym));
	else if (number == DYNAMIC)
		put_dynamic(image);
	else if (number == SYMTAB)
		put_symbols(image);
	else if (number == PROBES)
		put_zeroes(image, image->count * sizeof(uint16_t));
	else if (number == BASE || kinds[number].type == SHT_STRTAB)
		put_zeroes(image, 1);
	for (size_t i = 0; i < image->count; i++) {
		if (number == TEXT)
			put(image, stub, sizeof(stub));
		else if (number == NOTES)
			put_note(image, i);
		else if (number == STRTAB)
			put_text(image, image->probes[i]->function);
	}
	for (size_t i = 1; number == SECTION_NAMES && i < SECTION_COUNT; i++)
		put_text(image, kinds[i].name);
}

static int fill_sections(struct image *image, size_t page)
{
	int failed;

	image->stream = open_memstream(&image->bytes, &image->size);
	if (!image->stream)
		return -ENOMEM;
	put_zeroes(image, sizeof(Elf64_Ehdr) + SEGMENT_COUNT * sizeof(Elf64_Phdr));
	for (enum section_number number = 1; number < SECTION_COUNT; number++) {
		align(image, number == TEXT || number == DYNAMIC ? page : 8);
		image->starts[number] = position(image);
		put_contents(image, number);
		image->ends[number] = position(image);
	}
	align(image, 8);
	failed = ferror(image->stream);
	return fclose(image->stream) || failed ? -ENOMEM : 0;
}

static int add_sections(Elf *elf, const struct image *image)
{
	Elf64_Word name = 1;

	for (enum section_number number = 1; number < SECTION_COUNT; number++) {
		const struct section_kind *kind = &kinds[number];
		size_t start = image->starts[number], size = image->ends[number] - start;
		Elf_Scn *section = elf_newscn(elf);
		Elf64_Shdr *header = section ? elf64_getshdr(section) : NULL;
		Elf_Data *data = header ? elf_newdata(section) : NULL;

		if (!data)
			return -ENOMEM;
		*data = (Elf_Data){ image->bytes + start, ELF_T_BYTE, EV_CURRENT, size, 0, 1 };
		*header = (Elf64_Shdr){
			.sh_name = name,
			.sh_type = kind->type,
			.sh_flags = kind->flags,
			.sh_addr = kind->flags ? start : 0,
			.sh_offset = start,
			.sh_size = size,
			.sh_link = kind->link,
			/* The first symbol that is not local. */
			.sh_info = number == DYNSYM || number == SYMTAB,
			.sh_addralign = number == NOTES ? 4 : 8,
			.sh_entsize = kind->entry_size,
		};
		name += (Elf64_Word)strlen(kind->name) + 1;
	}
	return 0;
}

static Elf64_Phdr segment(Elf64_Word type, Elf64_Word flags, size_t start, size_t end,
			  size_t alignment)
{
	return (Elf64_Phdr){
		type, flags, start, start, start, end - start, end - start, alignment
	};
}

static int add_headers(Elf *elf, const struct image *image, size_t page)
{
	const size_t *starts = image->starts, *ends = image->ends;
	Elf64_Ehdr *header = elf64_newehdr(elf);
	Elf64_Phdr *segments = header ? elf64_newphdr(elf, SEGMENT_COUNT) : NULL;

	if (!segments)
		return -ENOMEM;
	header->e_ident[EI_DATA] = ELFDATA2LSB;
	header->e_type = ET_DYN;
	header->e_machine = MACHINE;
	header->e_version = EV_CURRENT;
	header->e_phoff = sizeof(*header);
	header->e_shoff = image->size;
	header->e_shstrndx = SECTION_NAMES;
	segments[0] = segment(PT_LOAD, PF_R, 0, ends[BASE], page);
	segments[1] = segment(PT_LOAD, PF_R | PF_X, starts[TEXT], ends[TEXT], page);
	segments[2] = segment(PT_LOAD, PF_R | PF_W, starts[DYNAMIC], ends[PROBES], page);
	segments[3] = segment(PT_DYNAMIC, PF_R | PF_W, starts[DYNAMIC], ends[DYNAMIC], 8);
	/* Without this, loading it would make the program's stacks executable. */
	segments[4] = segment(PT_GNU_STACK, PF_R | PF_W, 0, 0, 16);
	return 0;
}

static int write_file(int fd, const struct image *image, size_t page)
{
	Elf *elf = elf_version(EV_CURRENT) == EV_NONE ? NULL : elf_begin(fd, ELF_C_WRITE, NULL);
	int err = elf ? add_headers(elf, image, page) : -ENOMEM;

	if (!err)
		err = add_sections(elf, image);
	if (!err &&
	    (!elf_flagelf(elf, ELF_C_SET, ELF_F_LAYOUT) || elf_update(elf, ELF_C_WRITE) < 0))
		err = -EIO;
	elf_end(elf);
	return err;
}

/* A write past RLIMIT_FSIZE would kill the program with SIGXFSZ. */
static int check_size(const struct image *image)
{
	size_t size = image->size + SECTION_COUNT * sizeof(Elf64_Shdr);
	struct rlimit limit;

	return !getrlimit(RLIMIT_FSIZE, &limit) && size > limit.rlim_cur ? -EFBIG : 0;
}

int image_write(int fd, const char *provider, struct pk_probe *const *probes, size_t count,
		struct image_layout *layout)
{
	struct image image = { .provider = provider, .probes = probes, .count = count };
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	int err = MACHINE == EM_NONE ? -ENOTSUP : fill_sections(&image, page);

	if (!err)
		err = check_size(&image);
	if (!err)
		err = write_file(fd, &image, page);
	*layout = (struct image_layout){ image.starts[TEXT], image.starts[PROBES] };
	free(image.bytes);
	return err;
}
