/* SPDX-License-Identifier: MIT */
/* The processes that a run knows, and which of them are chosen. */
#pragma once

#include "run/process.h"

/* By PID. Those that are gone stay until their records have been delivered. */
extern struct map roster;

/* Notes the selection's roots, and reads the files that every chosen process is armed for. */
int roster_open(void);
void roster_close(void);

struct process *roster_find(pid_t pid);
struct process *roster_find_living(pid_t pid);

/* In the place of the PID's last owner. NULL if there is no memory. */
struct process *roster_add(pid_t pid);

/* Puts it in one of the kernel's sets. -ESRCH means that it has exited, and is retired. */
int roster_enrol(struct process *process, enum process_set set);

/* For the held command, which is still a copy of the tool. */
int roster_add_command(pid_t pid);

/*
 * Chooses and arms the process, or lets go of it, as the selection has it now. Returns whether that
 * armed or chose anything that was running already.
 */
int roster_consider(pid_t pid);

void roster_retire(struct process *process, u64 time);

/* Has the sources forget one that is retired, and frees it. */
void roster_reap(struct process *process);

bool roster_has_roots(void);
