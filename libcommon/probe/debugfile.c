// SPDX-License-Identifier: MIT
/* Looks for a binary's debug file in the places where gdb does, and checks that it matches. */
#include "probe/debugfile.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>
#include <zlib.h>

#include "util/buf.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define BUILD_ID_MAX 64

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

/* Looks under the process's root and then under ours, and empties @path. */
static struct binary *try_path(const struct binary *binary, const struct identity *identity,
			       struct buf *path)
{
	const char *const roots[] = { binary->root, NULL };
	struct binary *debug = NULL;

	for (size_t i = !binary->root; !debug && i < ARRAY_SIZE(roots); i++) {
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
		debug = try_path(binary, &identity, &path);
	}
	for (size_t i = 0; !debug && link && i < ARRAY_SIZE(places); i++) {
		buf_printf(&path, "%s%.*s%s%s", places[i][0], directory_len, binary->path,
			   places[i][1], link);
		debug = try_path(binary, &identity, &path);
	}
	buf_free(&path);
	return debug;
}
