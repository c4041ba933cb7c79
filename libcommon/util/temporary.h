/* SPDX-License-Identifier: MIT */
/* Unnamed files, for bulky data that is seldom read and so should not stay in memory. */
#pragma once

#include <fcntl.h>

/* Returns a descriptor, or -1. /var/tmp comes first because /tmp is often in memory. */
static inline int open_temporary(void)
{
	const int flags = O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC;
	int fd = open("/var/tmp", flags, 0600);

	return fd >= 0 ? fd : open("/tmp", flags, 0600);
}
