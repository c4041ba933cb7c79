/* SPDX-License-Identifier: MIT */
/* Decides which processes the selection chooses, and arms or disarms them to match. */
#pragma once

#include "probe/locate.h"
#include "trace/process.h"

struct roster {
	struct session *session;
	binaries_t pinned;   /* the files of -b and of the command, armed in every chosen process */
	binaries_t expected; /* those that the command mentions, which are only read in advance */
	bool expects_sites;  /* some of those have sites that are not armed in advance */
	pids_t running_roots; /* those of -p, or the command */
};

/* Notes the selection's roots, and reads the pinned files. */
int roster_open(struct roster *roster, struct session *session);
void roster_close(struct roster *roster);

/* Takes over @new, which has replaced a file of -b, and pins it in place of @old. */
int roster_pin_replacement(struct roster *roster, const struct file_id *old, struct binary *new);

/* Has the pinned and the expected files hold @new where they held @old. */
void roster_replace_file(struct roster *roster, struct binary *old, struct binary *new);

/* Puts it in one of the kernel's sets. -ESRCH means that it has exited, and is retired. */
int roster_enrol(struct roster *roster, struct process *process, enum process_set set);

/* For the command after `--`, which has been forked but has not yet run its program. */
int roster_add_command(struct roster *roster, pid_t pid);

/*
 * Chooses and arms the process, or lets go of it, as the selection has it now. Returns whether that
 * armed or chose anything that was running already.
 */
int roster_consider(struct roster *roster, pid_t pid);

/* Marks it as gone since @time. It stays in the session until its records have been delivered. */
void roster_retire(struct roster *roster, struct process *process, u64 time);
