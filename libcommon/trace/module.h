/* SPDX-License-Identifier: MIT */
/* A file that selected processes map, with the sites that the sources picked in it. Each is read
 * once. */
#pragma once

#include "process/maps.h"
#include "trace/source.h"

struct module {
	struct file_id id;
	struct binary *binary; /* NULL if it is not ELF; open, so that its inode is not reused */
	VEC(struct site *) sites;
	size_t user_sites;	     /* those that are not internal */
	bool is_named;		     /* by -b */
	const struct site *shadowed; /* one whose semaphore is; see module_is_ready() */
	unsigned int users;
	u64 unused_since;
	struct timespec modified; /* the file's time when it was read */
	bool is_overwritten;

	bool is_armed; /* for every process, by @links or by those of another name for the file */
	links_t links;
};

/* Each finds the module, or reads it and lets the sources pick. The caller must module_put() it. */
int module_of_mapping(const struct mapping *mapping, struct module **result);
int module_of_binary(struct binary *binary, struct module **result); /* takes over @binary */

void module_get(struct module *module);
void module_put(struct module *module);

/*
 * The kernel raises a semaphore in the first writable mapping of its page of the file. lld and mold
 * let the RELRO segment share that page, and so shadow the semaphore until the loader has made that
 * segment read-only. A site armed before then stays off for good, and the kernel cannot remove it.
 * This says whether the process with the mapping @code of the module is past that point.
 */
bool module_is_ready(const struct module *module, const struct mapping *code);

/* Whether it has lost its last name, and so cannot be loaded again once it is unmapped. */
bool module_is_deleted(const struct module *module);

/*
 * Warns if a file of -b is gone. Returns true, once, if the file was written to: its sites
 * are then in the middle of other code. They are never armed again, and the caller closes the
 * links.
 */
bool module_check_file(struct module *module);

/* Frees those that nothing has used since before @horizon; records may name their sites until then.
 */
void modules_collect(u64 horizon);
void modules_free(void);

/* Each module, in the order in which they were seen. */
struct module *module_first(void);
struct module *module_next(const struct module *module);

#define modules_for_each(each) \
	for (struct module *each = module_first(); each; each = module_next(each))

/*
 * For a source's pick(). A site that cannot be probed safely is left out with a warning, which
 * is no failure.
 */
int site_add(struct module *module, struct source *source, const struct pick *pick);

const struct site *site_by_id(u32 id);

/* How many sites of the user's have been picked since the start. */
size_t sites_picked(void);
