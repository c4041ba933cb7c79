/* SPDX-License-Identifier: MIT */
/* Keeps what is armed in step with the selection, as processes fork, exec, load and exit. */
#pragma once

#include "util/base.h"

/* Arms all that is selected now. @command is the PID of a held command, or 0. */
int tracker_start(pid_t command);

/* Acts on the changes that the kernel has reported. Nothing that goes wrong here ends the run. */
void tracker_update(void);

/* Does what is due by the clock, and has sources forget what was over before @horizon. */
void tracker_tick(u64 horizon);

/* Whether the run was about certain processes, and all have exited. */
bool tracker_roots_are_gone(void);
bool tracker_is_running(pid_t pid);
void tracker_count_late(pid_t pid); /* once, however often it is called */

/* How many processes are traced now. */
size_t tracker_count(void);

void tracker_disarm(void);
void tracker_stop(void);
