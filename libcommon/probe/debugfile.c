// SPDX-License-Identifier: MIT
/* Looks for a binary's debug file in the places where gdb does, and checks that it matches. */
#include "probe/debugfile.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "util/buf.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define BUILD_ID_MAX 64
#define DEBUG_DATA_MAX (64 << 20)
#define XZ_MEMORY_MAX (80 << 20) /* enough for what xz -9 writes */

/* What a binary says about its debug file. */
struct identity {
	const u8 *build_id;
	size_t build_id_len; /* 0 if there is none */
	u32 checksum;	     /* from the debug link */
};

/* Returns the ID's length, or 0. libdw loads every note section, so check their size first. */
static size_t read_build_id(struct binary *binary, const u8 **id)
{
	GElf_Shdr header;
	u64 total = 0;
	ssize_t len;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary_elf(binary), section));) {
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE)
			total += min(header.sh_size, SECTION_MAX);
	}
	if (!total || total >= SECTION_MAX)
		return 0;
	len = dwelf_elf_gnu_build_id(binary->elf, (const void **)id);
	return len > 0 && len <= BUILD_ID_MAX ? len : 0;
}

/* Returns the debug link's file name, or NULL. section_data() applies the size limit. */
static const char *read_link(struct binary *binary, u32 *checksum)
{
	GElf_Shdr header;
	const char *name = NULL;

	if (section_data(binary_section(binary, ".gnu_debuglink", &header)))
		name = dwelf_elf_gnu_debuglink(binary->elf, checksum);
	return name && !strchr(name, '/') ? name : NULL;
}

static bool has_checksum(const struct binary *debug, u32 expected)
{
	u8 block[16384];
	uLong checksum = 0;
	ssize_t len;

	if (debug->size > 4ULL * SECTION_MAX)
		return false;
	for (off_t at = 0;
	     (u64)at < debug->size && (len = pread(debug->fd, block, sizeof(block), at)) > 0;
	     at += len)
		checksum = crc32(checksum, block, len);
	return checksum == expected;
}

/* Symbols from another build would put breakpoints in the middle of instructions. */
static bool is_same_build(struct binary *debug, const struct identity *identity)
{
	const u8 *id;
	size_t len;

	if (!identity->build_id_len)
		return has_checksum(debug, identity->checksum);
	len = read_build_id(debug, &id);
	return len == identity->build_id_len && !memcmp(id, identity->build_id, len);
}

/* Looks under @root and then under ours, and empties @path. */
static struct binary *try_path(const struct binary *binary, const char *root,
			       const struct identity *identity, struct buf *path)
{
	const char *const roots[] = { root, NULL };
	struct binary *debug = NULL;

	for (size_t i = !root; !debug && i < ARRAY_SIZE(roots); i++) {
		int fd = open_regular_in(roots[i], buf_str(path));

		if (fd < 0 || binary_from_fd(fd, buf_str(path), NULL, &debug))
			continue;
		if (debug->inode == binary->inode || !is_same_build(debug, identity)) {
			binary_free(debug);
			debug = NULL;
		}
	}
	path->len = 0;
	return debug;
}

struct binary *debug_file_open(struct binary *binary)
{
	static const char *const places[][2] = { { "", "" },
						 { "", ".debug/" },
						 { DEBUG_DIRECTORY, "" } };
	int directory_len = (int)(base_name(binary->path) - binary->path);
	struct identity identity = {};
	struct binary *debug = NULL;
	struct buf path = {};
	const char *link = read_link(binary, &identity.checksum);

	identity.build_id_len = read_build_id(binary, &identity.build_id);
	if (identity.build_id_len > 1) {
		buf_puts(&path, DEBUG_DIRECTORY "/.build-id/");
		for (size_t i = 0; i < identity.build_id_len; i++)
			buf_printf(&path, "%02x%s", identity.build_id[i], i ? "" : "/");
		buf_puts(&path, ".debug");
		debug = try_path(binary, binary->root, &identity, &path);
	}
	for (size_t i = 0; !debug && link && i < ARRAY_SIZE(places); i++) {
		buf_printf(&path, "%s%.*s%s%s", places[i][0], directory_len, binary->path,
			   places[i][1], link);
		debug = try_path(binary, binary->root, &identity, &path);
	}
	buf_free(&path);
	return debug;
}

/* The section holds a path, which may be relative to the file, and then a build ID. */
struct binary *debug_supplement_open(struct binary *debug, const char *root)
{
	GElf_Shdr header;
	Elf_Data *link = section_data(binary_section(debug, ".gnu_debugaltlink", &header));
	const char *name = link ? link->d_buf : NULL;
	size_t len = link ? strnlen(name, link->d_size) : 0;
	struct binary *supplement;
	struct buf path = {};

	if (!len || len + 1 >= link->d_size)
		return NULL;
	buf_printf(&path, "%.*s%s", *name == '/' ? 0 : (int)(base_name(debug->path) - debug->path),
		   debug->path, name);
	supplement = try_path(
		debug, root,
		&(struct identity){ (const u8 *)name + len + 1, link->d_size - len - 1 }, &path);
	buf_free(&path);
	return supplement;
}

static bool write_unpacked(int to, const Elf_Data *packed)
{
	lzma_stream stream = { .next_in = packed->d_buf, .avail_in = packed->d_size };
	lzma_ret status = lzma_stream_decoder(&stream, XZ_MEMORY_MAX, 0);
	u8 block[16384];

	while (status == LZMA_OK) {
		ssize_t len;

		stream.next_out = block;
		stream.avail_out = sizeof(block);
		status = lzma_code(&stream, LZMA_FINISH);
		len = stream.next_out - block;
		if (stream.total_out > DEBUG_DATA_MAX || write(to, block, len) != len)
			status = LZMA_BUF_ERROR;
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}

struct binary *debug_data_open(struct binary *binary)
{
	GElf_Shdr header;
	Elf_Data *packed = section_data(binary_section(binary, ".gnu_debugdata", &header));
	int fd = packed ? memfd_create("debugdata", MFD_CLOEXEC) : -1;
	struct binary *debug = NULL;

	if (fd < 0)
		return NULL;
	if (write_unpacked(fd, packed))
		binary_from_fd(fd, binary->path, NULL, &debug);
	else
		close(fd);
	return debug;
}
