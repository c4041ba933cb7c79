/* SPDX-License-Identifier: MIT */
/* The caller: the user who started the tool, and who under sudo is not root. */
#pragma once

#include "util/base.h"

/* Under sudo, gives the caller's ids and returns true. Otherwise gives our own. */
bool sudo_caller(uid_t *uid, gid_t *gid);

/*
 * Creates or truncates @path for writing. A new file belongs to the caller. Refuses a path through
 * another user's symbolic link, and a file with several hard links. Returns a descriptor or a
 * failure.
 */
int caller_create_file(const char *path);
