/* SPDX-License-Identifier: MIT */
/*
 * Notices when a traced file is written to in place, as by cp. A uprobe belongs to an offset in an
 * inode, so the kernel would go on putting breakpoints there, into whatever code is there now.
 *
 * inotify reports each write as it happens, and never holds up the writer. The file's status is
 * compared too, for writes that it does not report: through a mapping, or by another NFS client.
 */
#pragma once

#include "trace/site.h"

/* Begins to watch a file whose sites have been picked. */
void watch_start(struct session *session, struct binary *binary);
void watch_stop(struct session *session, struct binary *binary);

/* Reads the notifications, and checks the files that they name. */
void watch_read(struct session *session);

/* Checks the file now, and returns whether it is still as it was read. New times alone are. */
bool watch_check(struct session *session, struct binary *binary);

/* Whether the writer of a changed file has closed it, or was never seen and has paused. */
bool watch_is_settled(const struct binary *binary);

/* Whether overlayfs has copied it up since the last call, so that new processes map the copy. */
bool watch_take_copy_up(struct binary *binary);
