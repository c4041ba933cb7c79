// SPDX-License-Identifier: MIT
/* Writes an ELF file that has only the chosen DWARF sections, and opens it with libdw. */
#include "probe/dwarfcopy.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "util/temporary.h"

#define SECTIONS_MAX 16
#define BLOCK (32 << 10)

/* The start of the copy. Section 0 is unused, and section 1 holds the names. */
struct headers {
	Elf64_Ehdr file;
	Elf64_Shdr sections[SECTIONS_MAX];
	char names[SECTIONS_MAX][32];
};

/* Where a section's contents are in the original. */
struct contents {
	u64 offset, stored_size, size;
	bool is_deflated;
};

static size_t all_bytes;

static bool find_contents(struct binary *file, const char *name, struct contents *contents)
{
	Elf64_Chdr compression;
	GElf_Shdr header;

	if (!binary_section(file, name, &header) || header.sh_type == SHT_NOBITS ||
	    !header.sh_size || header.sh_size > file->size)
		return false;
	*contents = (struct contents){ header.sh_offset, header.sh_size, header.sh_size };
	if (!(header.sh_flags & SHF_COMPRESSED))
		return true;
	if (header.sh_size < sizeof(compression) ||
	    pread(file->fd, &compression, sizeof(compression), (off_t)header.sh_offset) !=
		    sizeof(compression) ||
	    compression.ch_type != ELFCOMPRESS_ZLIB)
		return false;
	*contents = (struct contents){ header.sh_offset + sizeof(compression),
				       header.sh_size - sizeof(compression),
				       min(compression.ch_size, DWARF_COPY_MAX), true };
	return true;
}

/* Inflates the stream's input. False if it is damaged, or makes more than @size bytes in all. */
static bool write_inflated(int to, z_stream *stream, u64 size)
{
	u8 block[BLOCK];
	int status;

	do {
		ssize_t len;

		stream->next_out = block;
		stream->avail_out = sizeof(block);
		status = inflate(stream, Z_NO_FLUSH);
		len = stream->next_out - block;
		stream->next_out = NULL;
		if (stream->total_out > size || write(to, block, len) != len)
			return false;
	} while (status == Z_OK && !stream->avail_out);
	return status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR;
}

static bool write_contents(int to, int from, const struct contents *contents)
{
	z_stream stream = {};
	bool ok = inflateInit(&stream) == Z_OK;
	u8 block[BLOCK];

	for (u64 at = 0; ok && at < contents->stored_size; at += sizeof(block)) {
		ssize_t len = (ssize_t)min(sizeof(block), contents->stored_size - at);

		stream.next_in = block;
		stream.avail_in = len;
		ok = pread(from, block, len, (off_t)(contents->offset + at)) == len &&
		     (contents->is_deflated ? write_inflated(to, &stream, contents->size) :
					      write(to, block, len) == len);
	}
	ok = ok && (!contents->is_deflated || stream.total_out == contents->size);
	inflateEnd(&stream);
	return ok;
}

/* Fills in @headers, and @contents for each section. Returns the size of the copy, or 0. */
static u64 lay_out(struct binary *file, const char *const *names, struct headers *headers,
		   struct contents *contents)
{
	u64 size = sizeof(*headers);
	size_t count = 2;

	for (const char *const *name = names; *name && count < SECTIONS_MAX; name++) {
		if (find_contents(file, *name, &contents[count])) {
			memcpy(headers->names[count], *name, strlen(*name));
			headers->sections[count] =
				(Elf64_Shdr){ count * sizeof(*headers->names), SHT_PROGBITS,
					      .sh_offset = size, .sh_size = contents[count].size };
			size += contents[count++].size;
		} else if (name == names) {
			return 0;
		}
	}
	headers->sections[1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
					     .sh_offset = offsetof(struct headers, names),
					     .sh_size = sizeof(headers->names) };
	headers->file = file->header;
	headers->file.e_phoff = headers->file.e_phnum = 0;
	headers->file.e_shoff = offsetof(struct headers, sections);
	headers->file.e_shentsize = sizeof(Elf64_Shdr);
	headers->file.e_shnum = count;
	headers->file.e_shstrndx = 1;
	return size;
}

static char *write_and_map(const struct binary *file, const struct headers *headers,
			   const struct contents *contents, size_t size)
{
	int fd = open_temporary();
	bool ok = fd >= 0 && write(fd, headers, sizeof(*headers)) == sizeof(*headers);
	void *bytes = MAP_FAILED;

	for (size_t i = 2; ok && i < headers->file.e_shnum; i++)
		ok = write_contents(fd, file->fd, &contents[i]);
	/* The zero at the end stops a string that its section does not. */
	if (ok && write(fd, "", 1) == 1)
		bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	if (fd >= 0)
		close(fd);
	return bytes == MAP_FAILED ? NULL : bytes;
}

bool dwarf_copy_open(struct dwarf_copy *copy, struct binary *file, const char *const *names)
{
	struct contents contents[SECTIONS_MAX] = {};
	struct headers headers = {};
	u64 size = binary_is_native(file) ? lay_out(file, names, &headers, contents) : 0;

	if (!size++)
		return false;
	if (size > DWARF_COPY_MAX || all_bytes + size > ALL_DWARF_COPIES_MAX) {
		log_warn_once("there is too much DWARF; some native frames have no lines");
		return false;
	}
	copy->bytes = write_and_map(file, &headers, contents, size);
	if (!copy->bytes) {
		log_warn_once(
			"cannot unpack DWARF, so some native frames have no lines; check that /var/tmp has room");
		return false;
	}
	copy->size = size;
	all_bytes += size;
	copy->elf = elf_memory(copy->bytes, size);
	copy->dwarf = copy->elf ? dwarf_begin_elf(copy->elf, DWARF_C_READ, NULL) : NULL;
	if (!copy->dwarf)
		dwarf_copy_close(copy);
	return copy->dwarf;
}

void dwarf_copy_page_out(const struct dwarf_copy *copy)
{
	if (copy->bytes)
		madvise(copy->bytes, copy->size, MADV_DONTNEED);
}

void dwarf_copy_close(struct dwarf_copy *copy)
{
	dwarf_end(copy->dwarf);
	elf_end(copy->elf);
	if (copy->bytes)
		munmap(copy->bytes, copy->size);
	all_bytes -= copy->size;
	*copy = (struct dwarf_copy){};
}
