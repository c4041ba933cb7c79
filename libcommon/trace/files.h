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

/* Whether the process that has the mapping @code can have the file's shadowed semaphores raised. */
bool file_is_ready(const struct binary *binary, const struct mapping *code);

/* Whether it has lost its last name, and so cannot be loaded again once it is unmapped. */
bool file_is_deleted(const struct binary *binary);

/*
 * Reads the new contents of a file that was written to, and takes a reference to them. @old is then
 * CONTENTS_REPLACED, unless they are no whole ELF file.
 */
int file_read_again(struct session *session, struct binary *old, struct binary **result);

/* Frees files that have been unused for a while. No record from after @horizon can name them. */
void files_collect(struct session *session, u64 horizon);
void files_free(struct session *session);
