/* SPDX-License-Identifier: MIT */
/*
 * The files that traced processes map. Each is read once, and stays open so that its inode number
 * is not reused. When it is first seen, every producer picks its sites in it.
 */
#pragma once

#include "process/maps.h"
#include "trace/site.h"

/*
 * Each finds the file or reads it, and takes a reference for file_put(). A mapped file that is not
 * ELF gives a binary with no sites, for which file_is_elf() is false. file_adopt() takes over
 * @binary.
 */
int file_of_mapping(struct session *session, const struct mapping *mapping, struct binary **result);
int file_adopt(struct session *session, struct binary *binary, struct binary **result);

static inline bool file_is_elf(const struct binary *binary)
{
	return binary->fd >= 0;
}

static inline void file_get(struct binary *binary)
{
	binary->users++;
}

void file_put(struct binary *binary);

/*
 * The kernel raises a semaphore in the first writable mapping of its page of the file. lld and mold
 * let the RELRO segment share that page, which *shadows* the semaphore until the loader has made
 * that segment read-only. A site that is armed before then stays off, and the kernel cannot remove
 * it. This says whether the process that has the mapping @code is past that point.
 */
bool file_is_ready(const struct binary *binary, const struct mapping *code);

/* Whether it has lost its last name, and so cannot be loaded again once it is unmapped. */
bool file_is_deleted(const struct binary *binary);

/*
 * Warns if a file of -b is gone. Returns true, once, if the file was written to: its sites are then
 * in the middle of other code. They are never armed again, and the caller closes the links.
 */
bool file_check(struct binary *binary);

/* Frees the files that have been unused since before @horizon, when no record can name them. */
void files_collect(struct session *session, u64 horizon);
void files_free(struct session *session);
