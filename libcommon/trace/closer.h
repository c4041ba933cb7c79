/* SPDX-License-Identifier: MIT */
/*
 * Closes BPF links without making the caller wait.
 *
 * The last close() of a uprobe link removes its probes at once, and then sleeps through an RCU
 * grace period, often for 0.1 s. Links are therefore queued and closed by threads, side by side.
 * A process cannot exit while one of its threads sleeps there, so the links that are left at the
 * end of a run go to a child process.
 *
 * A link is "live" if a running process pays for its probes or sees its semaphores. Live links are
 * closed first, and only they are waited for. Call these functions from one thread only.
 */
#pragma once

#include <stdbool.h>

/* Takes over @link and queues it. */
void closer_add(int link, bool is_live);

/* Starts closing the queued links in threads. Call it regularly during a run. */
void closer_flush(void);

/*
 * Starts closing the live links in a child process. Call it at the end of a run. The child also
 * holds every other open link until this process exits, so that closing those here does not sleep,
 * as it can for a tracepoint that other tracers use.
 */
void closer_hand_over(void);

/* Returns when the probes of every live link that was queued are gone. */
void closer_wait(void);
