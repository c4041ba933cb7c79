/* SPDX-License-Identifier: MIT */
/* The files that a process has mapped into its memory. */
#pragma once

#include "probe/binary.h"

struct mapping {
	pid_t pid; /* a thread of the process that is still alive */
	u64 start, end, offset;
	struct file_id file;
	bool is_writable, is_executable;
	const char *path; /* in the process's own mount namespace; valid during the visit */
};

/* Visits each executable mapping of a file. Stops at the first visit that does not return 0. */
int maps_each(pid_t pid, int (*visit)(const struct mapping *mapping, void *data), void *data);

/* Sets the start and the end of @result, if the process has a "vdso" or a "stack". */
bool maps_find_special(pid_t pid, const char *name, struct mapping *result);

/* Opens the mapped file, even if it has since been deleted or replaced. */
int mapping_open(const struct mapping *mapping, struct binary **result);

/* The id that the open file @fd has in the maps of any process. */
int file_id_of(int fd, struct file_id *id);

static inline bool same_file(const struct file_id *a, const struct file_id *b)
{
	return a->device == b->device && a->inode == b->inode;
}

/* The lowest address at which the process can write to that byte of the file, or 0. */
u64 maps_find_writable(pid_t pid, const struct file_id *file, u64 offset);

/* Visits and counts the writable mappings of files or shared memory that have exactly that size. */
size_t maps_each_writable(pid_t pid, u64 size,
			  void (*visit)(const struct mapping *mapping, void *data), void *data);
