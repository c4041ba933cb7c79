/* SPDX-License-Identifier: MIT */
/*
 * The kernel's two ways to attach a program to places in a file. Each returns a link, or a negative
 * errno with no message.
 */
#pragma once

#include "util/base.h"

/* The value of BPF_TRACE_UPROBE_MULTI, which older headers lack. */
#define ATTACH_UPROBE_MULTI 48

struct uprobes {
	int program;
	const char *path;
	pid_t pid; /* 0 for every process */
	size_t count;
	/* For each place. */
	const u64 *offsets;
	const u64 *semaphores; /* file offsets; 0 for none */
	const u64 *cookies;
};

/* One uprobe_multi link for all the places, or none if any is refused. */
int uprobe_link_all(const struct uprobes *uprobes);

/* A perf event for the first place. */
int uprobe_link_first(const struct uprobes *uprobes);
