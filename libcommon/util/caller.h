/* SPDX-License-Identifier: MIT */
/* The caller: the user who started the tool, and who under sudo is not root. */
#pragma once

#include "util/base.h"

/* Under sudo, gives the caller's ids and returns true. Otherwise gives our own. */
bool sudo_caller(uid_t *uid, gid_t *gid);

/* A file that is open for output, and that can still be left as it was found. */
struct claim {
	const char *path;
	int fd;
	bool is_open;
	bool is_inherited; /* reached through /proc, like /dev/stdout; we leave its mode */
	int directory;	   /* while @new_name is set */
	char *new_name;	   /* of a file that we created and have not yet kept */
};

/*
 * Opens @path for writing without changing it, or creates it for the caller with @mode less the
 * umask. Refuses a path through another user's symbolic link, a file with several hard links, and
 * a file that another user may have put there first.
 */
int claim_open(struct claim *claim, const char *path, mode_t mode);

/* Empties the file, and takes away others' access to it. From now on it is kept. */
int claim_reset(struct claim *claim);

/* From now on the file is kept. */
void claim_keep(struct claim *claim);

/* Removes a new file that was not kept. Returns close()'s errno, or 0. All zeroes is closed. */
int claim_close(struct claim *claim);
