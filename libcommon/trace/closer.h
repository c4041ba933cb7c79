/* SPDX-License-Identifier: MIT */
/*
 * Closing a link waits for RCU grace periods: up to a tenth of a second, depending on the kernel.
 * Threads do that waiting, side by side, while the run goes on.
 */
#pragma once

void close_later(int fd);

/* Returns when all are closed. */
void closer_wait(void);
