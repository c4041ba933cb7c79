/* SPDX-License-Identifier: MIT */
/* The person at the keyboard, who under sudo is not the user we run as. */
#pragma once

#include "util/base.h"

/* False, with our own ids, unless we are root by way of sudo. */
bool sudo_caller(uid_t *uid, gid_t *gid);

/*
 * Opens @path for writing, empty. A new file belongs to the caller. A link that someone else may
 * have planted, anywhere on the way, is refused. Returns a descriptor or a failure.
 */
int caller_create_file(const char *path);
