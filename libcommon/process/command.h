/* SPDX-License-Identifier: MIT */
/* The command after `--`: a child that waits until its probes are armed, and then runs. */
#pragma once

#include "util/base.h"

struct command {
	pid_t pid;
	int gate; /* our end of the socket that the child waits on */
	char **argv;
};

/*
 * Forks the child. Call it before changing signals, limits or scheduling, which the child should
 * have as the caller set them. If we exit before command_release(), so does the child.
 */
int command_hold(struct command *command, char **argv, bool stdout_to_stderr);

/* Lets the child execute the command, as the caller of sudo. Fails if it cannot. */
int command_release(struct command *command);

/* Its exit status as a shell would give it, or -1 if it still runs. */
int command_status(const struct command *command, bool wait);
