/* SPDX-License-Identifier: MIT */
/* Cgroups, identified by path so that one still matches after its service restarts. */
#pragma once

#include "util/base.h"

struct cgroup {
	char *path;	     /* as /proc/PID/cgroup gives it; empty for the root */
	char *mount_options; /* name the controllers of a version 1 hierarchy; NULL for version 2 */
};

/* Takes a directory of a mounted hierarchy, or a path as in /proc/PID/cgroup. Never freed. */
int cgroup_resolve(const char *given, struct cgroup *cgroup);

/* Whether the process is in the cgroup or in one below it. */
bool cgroup_contains(const struct cgroup *cgroup, pid_t pid);
