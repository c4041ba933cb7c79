/* SPDX-License-Identifier: MIT */
/* Facts about a process from /proc. It may exit at any moment, so any call can fail. */
#pragma once

#include "util/buf.h"
#include "util/map.h"
#include "util/vec.h"

#define PROCESS_NAME_SIZE 64

struct process_stat {
	char name[PROCESS_NAME_SIZE];
	pid_t parent;
	bool is_kernel_thread;
	bool leader_is_exiting; /* or has exited; true by the time that BPF reports an exit */
	bool leader_has_exited;
	bool has_exited; /* all its threads have */
};

/* Fails unless /proc is that of our own PID namespace. */
int proc_check_mount(void);

/* Replaces the contents of @text with those of /proc/PID/@file. Returns -errno, with no reason. */
int proc_read(pid_t pid, const char *file, struct buf *text);

int proc_stat(pid_t pid, struct process_stat *stat);

/* A number from /proc/PID/status, such as "Tgid" or "Seccomp", or a negative errno. */
long proc_status_number(pid_t pid, const char *field);

/* The path of its executable, without " (deleted)". */
int proc_executable(pid_t pid, char *path, size_t size);

/* These append the numbered entries of /proc, and of /proc/PID/@directory. */
int proc_list_processes(pids_t *pids);
int proc_list(pid_t pid, const char *directory, pids_t *numbers);
#define proc_list_threads(pid, tids) proc_list(pid, "task", tids)

/* Adds the inode of each socket that it has open to @inodes, as a u32 key. */
int proc_list_sockets(pid_t pid, struct map *inodes);

bool pids_contain(const pids_t *pids, pid_t pid);

/* Removes the " (deleted)" that the kernel appends to the path of an unlinked file. */
void strip_deleted(char *path);
