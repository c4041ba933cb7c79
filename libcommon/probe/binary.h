/* SPDX-License-Identifier: MIT */
/*
 * An ELF executable or library. Its contents are untrusted and may change under us, so it is
 * read and never mapped. Addresses are link-time addresses, without the load bias.
 */
#pragma once

#include <gelf.h>

#include "util/attachment.h"
#include "util/map.h"
#include "util/vec.h"

/* No section that we read is larger; libLLVM's string table is a twentieth of it. */
#define SECTION_MAX (256 << 20)

struct site;
struct usdt;

/* A file as /proc/PID/maps identifies it. On overlayfs and btrfs, stat() gives other numbers. */
struct file_id {
	u64 device;
	u64 inode;
};

struct symbol {
	const char *name; /* valid during the visit only */
	u64 address;
	u64 size;
	bool is_function;
};

/* Called for each symbol of a table, until it returns something other than 0. */
typedef int symbol_visitor(const struct symbol *symbol, void *data);

typedef VEC(int) links_t; /* descriptors of BPF links */

/* What a session knows of writes to a file; see trace/watch.h. */
struct watch {
	int descriptor; /* inotify's, or 0 */
	u32 fingerprint;
	u64 born_at;	/* the file's creation time, which changes when overlayfs copies it up */
	u64 changed_at; /* when a write was last noticed */
	enum {
		WRITER_UNKNOWN, /* no notification has come since the last check */
		WRITER_ACTIVE,
		WRITER_DONE,
	} writer;
	enum {
		CONTENTS_AS_READ,
		CONTENTS_CHANGED,  /* so its sites are in the middle of other code */
		CONTENTS_DISARMED, /* and its links have been closed */
		CONTENTS_REPLACED, /* and another struct binary stands for the file */
	} contents;
};

struct binary {
	int fd;
	char *path; /* in the mount namespace of the process that maps it */
	char *root; /* our path to that process's root directory, or NULL for our own */
	dev_t device;
	ino_t inode;
	u64 size;
	struct timespec modified;
	GElf_Ehdr header;
	VEC(GElf_Phdr) segments; /* the loadable ones */

	Elf *elf;			/* see binary_elf() */
	VEC(struct usdt) usdts;		/* see usdt_load() */
	struct attachments attachments; /* what other modules have read from it */

	/* The rest is used once a session traces the file; see trace/files.h. */
	struct file_id id;
	unsigned int users;
	u64 unused_since;
	VEC(struct site *) sites;
	size_t user_sites;	     /* those that the user asked for */
	const struct site *shadowed; /* one with a shadowed semaphore; see trace/site.h */
	links_t links;		     /* under --exact, those that arm it for every process */
	bool is_armed; /* by @links, or by those of the same file on another overlay */
	bool is_named; /* by -b */
	struct watch watch;
	bool reports_libraries; /* a dynamic loader, with a site that reports loads and unloads */
};

/* Opens a regular file for reading; a FIFO or a device is refused without being opened. */
int open_regular(const char *path);

/* The same, with @path resolved inside the directory @root, unless that is NULL. */
int open_regular_in(const char *root, const char *path);

/* Takes over @fd, even if it fails. -ENOEXEC means that the file is not ELF. */
int binary_from_fd(int fd, const char *path, const char *root, struct binary **result);
int binary_open(const char *path, struct binary **result);
void binary_free(struct binary *binary);

/* libelf's handle, or NULL. It holds all that was read through it until binary_forget(). */
Elf *binary_elf(struct binary *binary);
void binary_forget(struct binary *binary);

/* A separate handle, or NULL. The caller releases it with elf_end(). */
Elf *binary_new_elf(const struct binary *binary);

/* Its base name; for a provider made at run time, the name that its memfd was given. */
static inline const char *binary_name(const struct binary *binary)
{
	return starts_with(binary->path, "/memfd:") ? binary->path + strlen("/memfd:") :
						      base_name(binary->path);
}

/* Whether this machine runs it as a 64-bit program. */
bool binary_is_native(const struct binary *binary);

/* The first section of that name or type, or NULL. */
Elf_Scn *binary_section(struct binary *binary, const char *name, GElf_Shdr *header);
Elf_Scn *binary_section_of_type(struct binary *binary, u32 type, GElf_Shdr *header);

/* The first of that name after @section, which may be NULL. */
Elf_Scn *binary_next_section(struct binary *binary, Elf_Scn *section, const char *name,
			     GElf_Shdr *header);

/* False if the section is missing, damaged, compressed or (with a warning) over SECTION_MAX. */
bool section_is_readable(Elf_Scn *section, GElf_Shdr *header);

/* The section's contents, or NULL if it is empty or not readable. */
Elf_Data *section_data(Elf_Scn *section);

/* Where @address is in the file, if it is in a segment that has all of @flags (PF_X, PF_W). */
bool binary_offset(const struct binary *binary, u64 address, u32 flags, u64 *offset);
bool binary_read(const struct binary *binary, u64 address, void *data, size_t len);

/* The link-time value of the pointer at @address, or 0. */
u64 binary_read_pointer(struct binary *binary, u64 address);

/* The value of the first dynamic entry with @tag, or 0. */
u64 binary_dynamic(struct binary *binary, s64 tag);

/* The string of the dynamic entry number @index among those with @tag, or NULL. */
const char *binary_dynamic_string(struct binary *binary, s64 tag, size_t index);
