/* SPDX-License-Identifier: MIT */
/* Arming a module's sites. */
#pragma once

#include "trace/module.h"

/* Without uprobe_multi a site takes 0.1 s to detach, for each process that it is armed for. */
#define PERF_LINKS_MAX 512

/* The program whose sites are armed for one process at a time, even under --exact. */
#define PER_PROCESS_PROGRAM "libraries_changed"

/*
 * Arms @module for @pid and appends the links. Under --exact it arms the file instead, once, and
 * keeps those links in the module. Returns how many of the user's sites this made live.
 */
int links_arm(struct module *module, pid_t pid, links_t *links);

/* The part of links_arm() that --exact does for every process. */
int links_arm_file(struct module *module);

/*
 * Containers of one image see one lower file through an overlay each, under different ids, while
 * a uprobe is on the lower file. Links on both would count each hit twice.
 */
bool is_same_lower_file(const struct module *a, const struct module *b);

/* @are_felt: a running process may pay for them, or see their semaphores. */
void links_close(links_t *links, bool are_felt);

/* Returns when they are gone, which takes tens of milliseconds at least. */
void links_close_now(links_t *links);
