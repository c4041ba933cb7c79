// SPDX-License-Identifier: MIT
/* Separate debug files, in the places where gdb looks for them. */
#include <unistd.h>
#include <zlib.h>

#include "probe/symbols.h"
#include "util/buf.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define BUILD_ID_MAX 64

struct identity {
	struct buf build_id; /* in hex; empty if there is none */
	const char *link;
	u32 checksum;
};

static void read_build_id(struct binary *binary, struct buf *hex)
{
	GElf_Shdr header;
	Elf_Data *data = section_data(binary_section(binary, ".note.gnu.build-id", &header));
	size_t name, descriptor;
	GElf_Nhdr note;

	if (!data || !gelf_getnote(data, 0, &note, &name, &descriptor) ||
	    note.n_descsz > BUILD_ID_MAX)
		return;
	for (size_t i = 0; i < note.n_descsz; i++)
		buf_printf(hex, "%02x", ((const u8 *)data->d_buf)[descriptor + i]);
}

static void read_link(struct binary *binary, struct identity *identity)
{
	GElf_Shdr header;
	Elf_Data *data = section_data(binary_section(binary, ".gnu_debuglink", &header));
	size_t len = data && data->d_size > sizeof(u32) ? data->d_size - sizeof(u32) : 0;

	if (!len || !memchr(data->d_buf, '\0', len) || strchr(data->d_buf, '/'))
		return;
	identity->link = data->d_buf;
	memcpy(&identity->checksum, identity->link + len, sizeof(u32));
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
static bool is_same_build(struct binary *debug, struct identity *identity)
{
	struct buf build_id = {};
	bool same;

	if (!identity->build_id.len)
		return has_checksum(debug, identity->checksum);
	read_build_id(debug, &build_id);
	same = streq(buf_str(&build_id), buf_str(&identity->build_id));
	buf_free(&build_id);
	return same;
}

/* Looks under the process's root and then under ours, and empties @path. */
static struct binary *try_path(const struct binary *binary, struct identity *identity,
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

struct binary *binary_debug_file(struct binary *binary)
{
	static const char *const places[][2] = { { "", "" },
						 { "", ".debug/" },
						 { DEBUG_DIRECTORY, "" } };
	int directory_len = (int)(base_name(binary->path) - binary->path);
	struct identity identity = {};
	struct binary *debug = NULL;
	struct buf path = {};

	read_build_id(binary, &identity.build_id);
	read_link(binary, &identity);
	if (identity.build_id.len > 2) {
		const char *hex = buf_str(&identity.build_id);

		buf_printf(&path, DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", hex, hex + 2);
		debug = try_path(binary, &identity, &path);
	}
	for (size_t i = 0; !debug && identity.link && i < ARRAY_SIZE(places); i++) {
		buf_printf(&path, "%s%.*s%s%s", places[i][0], directory_len, binary->path,
			   places[i][1], identity.link);
		debug = try_path(binary, &identity, &path);
	}
	buf_free(&path);
	buf_free(&identity.build_id);
	return debug;
}
