/* SPDX-License-Identifier: MIT */
/* Arming a file's sites: attaching their programs, for one process or for all. */
#pragma once

#include "trace/site.h"

/* Without uprobe_multi a site takes 0.1 s to detach, for each process that it is armed for. */
#define PERF_LINKS_MAX 512

/* The program whose sites are armed for one process at a time, even under --exact. */
#define PER_PROCESS_PROGRAM "libraries_changed"

/*
 * Arms @binary for @pid and appends the links. Under --exact it arms the file instead, once, and
 * keeps those links in the binary. Returns how many of the user's sites this made live.
 */
int links_arm(struct binary *binary, pid_t pid, links_t *links);

/* The part of links_arm() that --exact does for every process. */
int links_arm_file(struct binary *binary);

/* What links_arm() leaves out: shadowed semaphores, once the process has loaded the file. */
int links_arm_loaded(struct binary *binary, pid_t pid, links_t *links);

/* Under --exact, also arms the copy that overlayfs makes when a lower file is touched. */
int links_follow_copy_up(struct binary *binary);

/* Loads the programs of its sites, so that arming it later is quick. */
int links_prepare(const struct binary *binary);

/*
 * Containers of one image see one lower file through an overlay each, under different ids, while
 * a uprobe is on the lower file. Links on both would count each hit twice.
 */
bool is_same_lower_file(const struct binary *a, const struct binary *b);

/* @is_live: a running process may still be paying for their traps. */
void links_close(struct session *session, links_t *links, bool is_live);
