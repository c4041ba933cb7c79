// SPDX-License-Identifier: MIT
/* Opens ELF files safely, and reads their headers, sections and dynamic entries. */
#include "probe/binary.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bpf/include/operand.h"

#define SEGMENTS_MAX 1024

static const char *remedy(int error)
{
	if (error == EMFILE || error == ENFILE)
		return "raise ulimit -n";
	return error == EACCES || error == EPERM ? "try sudo" : "check the path";
}

/* Turns an O_PATH descriptor, which it closes, into one for reading. */
static int reopen_regular(int handle, const char *path)
{
	struct stat status;
	char link[32];
	int fd;

	if (handle < 0)
		return fail(errno, "cannot open %s: %m; %s", path, remedy(errno));
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	if (fstat(handle, &status) || !S_ISREG(status.st_mode))
		fd = fail(ENOEXEC, "%s is not a regular file; give an executable or a library",
			  path);
	/* O_NONBLOCK, or the holder of a lease could keep us waiting. */
	else if ((fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0)
		fd = fail(errno, "cannot read %s: %m; %s", path, remedy(errno));
	close(handle);
	return fd;
}

int open_regular(const char *path)
{
	return reopen_regular(open(path, O_PATH | O_CLOEXEC), path);
}

int open_regular_in(const char *root, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	int directory, fd;

	if (!root)
		return open_regular(path);
	directory = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (directory < 0)
		return reopen_regular(directory, root);
	fd = reopen_regular((int)syscall(SYS_openat2, directory, path, &how, sizeof(how)), path);
	close(directory);
	return fd;
}

static int refuse_not_elf(const struct binary *binary)
{
	char magic[2];

	if (pread(binary->fd, magic, sizeof(magic), 0) == sizeof(magic) && !memcmp(magic, "#!", 2))
		return fail(ENOEXEC, "%s is a script, not an ELF file; give its interpreter",
			    binary->path);
	return fail(ENOEXEC, "%s is not an ELF file; give an executable or a library",
		    binary->path);
}

static int refuse_damaged(const struct binary *binary)
{
	return fail(ENOEXEC, "%s is a truncated or damaged ELF file; copy or build it again",
		    binary->path);
}

static int read_headers(struct binary *binary)
{
	const GElf_Ehdr *header = &binary->header;
	Elf *elf = binary_elf(binary);
	char magic[SELFMAG];
	size_t count;

	if (pread(binary->fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return refuse_not_elf(binary);
	if (!elf || !gelf_getehdr(elf, &binary->header) || elf_getphdrnum(elf, &count) ||
	    count > SEGMENTS_MAX || header->e_shoff > binary->size ||
	    (u64)header->e_shnum * header->e_shentsize > binary->size - header->e_shoff)
		return refuse_damaged(binary);
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr segment;

		if (!gelf_getphdr(elf, (int)i, &segment))
			return refuse_damaged(binary);
		if (segment.p_type == PT_LOAD && vec_push(&binary->segments, segment))
			return -ENOMEM;
	}
	return 0;
}

int binary_from_fd(int fd, const char *path, const char *root, struct binary **result)
{
	struct binary *binary = calloc(1, sizeof(*binary));
	struct stat status;
	int err;

	if (!binary) {
		close(fd);
		return fail_memory();
	}
	binary->fd = fd;
	binary->path = strdup(path);
	binary->root = root ? strdup(root) : NULL;
	if (!binary->path || (root && !binary->root)) {
		err = fail_memory();
	} else if (fstat(fd, &status)) {
		err = fail(errno, "cannot read %s: %m; check its file system", path);
	} else {
		binary->device = status.st_dev;
		binary->inode = status.st_ino;
		binary->size = status.st_size;
		binary->modified = status.st_mtim;
		err = read_headers(binary);
	}
	if (err)
		binary_free(binary);
	else
		*result = binary;
	return err;
}

int binary_open(const char *path, struct binary **result)
{
	int fd = open_regular(path);

	return fd < 0 ? fd : binary_from_fd(fd, path, NULL, result);
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	attachments_free(&binary->attachments);
	vec_free(&binary->sites);
	binary_forget(binary);
	vec_free(&binary->segments);
	close(binary->fd);
	free(binary->path);
	free(binary->root);
	free(binary);
}

/* Files with over 65,279 sections are refused: the count has no bound, and each takes memory. */
static bool has_too_many_sections(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header = {};

	if (pread(fd, &header, sizeof(header), 0) < 0)
		return true;
	if (header.wide.e_ident[EI_CLASS] == ELFCLASS32)
		return header.narrow.e_shoff && !header.narrow.e_shnum;
	return header.wide.e_shoff && !header.wide.e_shnum;
}

Elf *binary_new_elf(const struct binary *binary)
{
	if (elf_version(EV_CURRENT) == EV_NONE || has_too_many_sections(binary->fd))
		return NULL;
	return elf_begin(binary->fd, ELF_C_READ, NULL);
}

Elf *binary_elf(struct binary *binary)
{
	if (!binary->elf)
		binary->elf = binary_new_elf(binary);
	return binary->elf;
}

void binary_forget(struct binary *binary)
{
	elf_end(binary->elf);
	binary->elf = NULL;
}

bool binary_is_native(const struct binary *binary)
{
	return binary->header.e_machine == NATIVE_MACHINE &&
	       binary->header.e_ident[EI_CLASS] == ELFCLASS64;
}

/* elf_strptr() would load a table of any size, so section_data() applies the limit first. */
static const char *string_at(Elf *elf, size_t table, size_t offset)
{
	return section_data(elf_getscn(elf, table)) ? elf_strptr(elf, table, offset) : NULL;
}

Elf_Scn *binary_next_section(struct binary *binary, Elf_Scn *section, const char *name,
			     GElf_Shdr *header)
{
	Elf *elf = binary_elf(binary);
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names))
		return NULL;
	while ((section = elf_nextscn(elf, section))) {
		if (gelf_getshdr(section, header) &&
		    streq(string_at(elf, names, header->sh_name) ?: "", name))
			return section;
	}
	return NULL;
}

Elf_Scn *binary_section(struct binary *binary, const char *name, GElf_Shdr *header)
{
	return binary_next_section(binary, NULL, name, header);
}

Elf_Scn *binary_section_of_type(struct binary *binary, u32 type, GElf_Shdr *header)
{
	Elf *elf = binary_elf(binary);

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return section;
	}
	return NULL;
}

bool section_is_readable(Elf_Scn *section, GElf_Shdr *header)
{
	if (!section || !gelf_getshdr(section, header))
		return false;
	if (header->sh_size > SECTION_MAX)
		log_warn_once(
			"an ELF section of over %d MB is not read, so probes or names may be missing",
			SECTION_MAX >> 20);
	return header->sh_size <= SECTION_MAX && !(header->sh_flags & SHF_COMPRESSED);
}

Elf_Data *section_data(Elf_Scn *section)
{
	GElf_Shdr header;
	Elf_Data *data;

	if (!section_is_readable(section, &header))
		return NULL;
	data = elf_getdata(section, NULL);
	return data && data->d_buf && data->d_size ? data : NULL;
}

bool binary_offset(const struct binary *binary, u64 address, u32 flags, u64 *offset)
{
	vec_for_each(segment, &binary->segments) {
		if (address >= segment->p_vaddr && address - segment->p_vaddr < segment->p_filesz &&
		    (segment->p_flags & flags) == flags) {
			*offset = address - segment->p_vaddr + segment->p_offset;
			return *offset < binary->size;
		}
	}
	return false;
}

bool binary_read(const struct binary *binary, u64 address, void *data, size_t len)
{
	u64 offset;

	return binary_offset(binary, address, 0, &offset) &&
	       pread(binary->fd, data, len, (off_t)offset) == (ssize_t)len;
}

static bool find_dynamic(struct binary *binary, s64 tag, size_t index, GElf_Dyn *entry,
			 GElf_Shdr *header)
{
	Elf_Data *data = section_data(binary_section_of_type(binary, SHT_DYNAMIC, header));

	for (int i = 0; data && gelf_getdyn(data, i, entry) && entry->d_tag != DT_NULL; i++) {
		if (entry->d_tag == tag && !index--)
			return true;
	}
	return false;
}

/* In a position-independent file, the linker may leave a pointer's value in its relocation only. */
u64 binary_read_pointer(struct binary *binary, u64 address)
{
	GElf_Shdr header;
	Elf_Data *relocations;
	GElf_Rela relocation;
	u64 value = 0;

	if (!binary_read(binary, address, &value, sizeof(value)) || value)
		return value;
	relocations = section_data(binary_section(binary, ".rela.dyn", &header) ?:
					   binary_section(binary, ".rela", &header));
	for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++) {
		if (relocation.r_offset == address && !GELF_R_SYM(relocation.r_info))
			return relocation.r_addend;
	}
	return 0;
}

u64 binary_dynamic(struct binary *binary, s64 tag)
{
	GElf_Shdr header;
	GElf_Dyn entry;

	return find_dynamic(binary, tag, 0, &entry, &header) ? entry.d_un.d_val : 0;
}

const char *binary_dynamic_string(struct binary *binary, s64 tag, size_t index)
{
	GElf_Shdr header;
	GElf_Dyn entry;

	if (!find_dynamic(binary, tag, index, &entry, &header))
		return NULL;
	return string_at(binary->elf, header.sh_link, entry.d_un.d_val);
}
