/* SPDX-License-Identifier: MIT */
/*
 * Closing a link takes its probes out at once, and then waits for an RCU grace period. That
 * often takes a tenth of a second. So threads do the waiting, side by side, and at the end a child
 * does, which holds up the exit only until the probes are out.
 */
#pragma once

/* For a link that a running process feels. */
void close_soon(int fd);

/* Returns when all that close_soon() was given is closed. */
void closer_wait(void);

/* For one that none does. It waits for closer_flush(). */
void close_whenever(int fd);
void closer_flush(void);

/* Once, at the end of a run. What @close_links gives to close_soon() is closed by a child. */
void closer_close_last(void (*close_links)(void));

/* Returns when no process feels any link, and leaves the waiting to short-lived children. */
void closer_finish(void);
