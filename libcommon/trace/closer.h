/* SPDX-License-Identifier: MIT */
/*
 * Closing a link takes its probes out at once, and then waits for an RCU grace period. The kernel
 * hurries the first one; any that follows soon takes a tenth of a second. So threads do the
 * waiting, side by side, and links that affect no process do not hold up the exit at all.
 */
#pragma once

/* For a link that a running process feels. */
void close_soon(int fd);

/* Returns when all that close_soon() was given is closed. */
void closer_wait(void);

/* For one that none does. It waits for closer_flush(). */
void close_whenever(int fd);
void closer_flush(void);

/* Does closer_wait(), and leaves the others to a short-lived child. */
void closer_finish(void);
