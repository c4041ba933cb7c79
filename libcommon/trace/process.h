/* SPDX-License-Identifier: MIT */
/* A process that the run follows: the files that it maps, where, and the links that arm them. */
#pragma once

#include "trace/files.h"

/* A file that is armed for a process. The process maps it, or is expected to. */
struct holding {
	struct binary *binary;
	links_t links;
	links_t loaded_links; /* of links_arm_loaded() */
	bool is_pending;      /* those wait for file_is_ready() */
	bool was_armed_early; /* they stayed across an exec, and so raised nothing */
	bool is_mapped;	      /* when the maps were last read */
};

/* An executable mapping. */
struct region {
	u64 start, end, offset;
	struct binary *binary; /* always ELF; NULL for the vDSO */
};

typedef VEC(struct region) regions_t;

struct process {
	struct session *session;
	pid_t pid;
	u64 gone_at; /* when it exited or left the selection, or 0 */
	VEC(struct holding) holdings;
	size_t file_count; /* that it mapped when the maps were last read */

	/* These outlive the process, so that its last stack samples can still be named. */
	regions_t regions;
	regions_t old_regions; /* for records from before @remapped_at */
	u64 remapped_at;
	struct attachments attachments; /* what other modules know of it */

	bool in_tree;
	bool is_chosen;
	bool is_late;		/* it has been counted as late */
	bool is_stale;		/* it may map more than is armed */
	bool is_queued;		/* for a scan of its maps */
	bool is_scan_deferred;	/* by the rate limit */
	bool reports_libraries; /* its dynamic loader has a site, so it need not be polled */
	int unseen_execs;	/* since the last scan; -1 before a command's expected first one */
	size_t loader_calls;	/* since the last scan: two for each load or unload */
	u64 scanned_at;
	u64 scan_debt_until; /* the rate limit: each scan moves this on by a multiple of its cost */
};

/* Also finds one that is gone, until its records have been delivered. */
static inline struct process *process_find(const struct session *session, pid_t pid)
{
	return map_find(&session->processes, &pid, sizeof(pid));
}

/* When it exited or left the selection; 0 if it has not, or is not known. */
static inline u64 process_gone_at(const struct session *session, pid_t pid)
{
	const struct process *process = process_find(session, pid);

	return process ? process->gone_at : 0;
}

static inline struct process *process_find_living(const struct session *session, pid_t pid)
{
	struct process *process = process_find(session, pid);

	return process && !process->gone_at ? process : NULL;
}

/* Takes the place of the PID's last owner. NULL if memory runs out. */
struct process *process_add(struct session *session, pid_t pid);

/* Has the consumers forget it first. */
void process_remove(struct process *process);
void processes_free(struct session *session);

/* The region that held @address at @time, or NULL. */
const struct region *process_region(const struct process *process, u64 address, u64 time);

/* Whether it has a site of @producer with that tag. @process may be NULL. */
bool process_has_site(const struct process *process, const struct producer *producer, u32 tag);

/* Counts it, once, as having run with probes unarmed. NULL is a process that was never known. */
void process_count_late(struct process *process);

/* The rest is for the tracker. The next three return how many of the user's sites they armed. */
int process_hold(struct process *process, struct binary *binary);

/* Holds all that @parent does, which is quicker than reading /proc. */
int process_inherit(struct process *child, const struct process *parent);

/* Reads its maps: holds all that it maps now, and lets go of what it can never map again. */
int process_scan(struct process *process);

/*
 * Notes a call of its dynamic loader, and returns whether to scan it now. Scans run at real-time
 * priority and hold up the process's mmap(), so their share of the time is limited.
 */
bool process_note_loader(struct process *process);

/* Whether it is time to scan it, though it has reported no change. */
bool process_needs_poll(const struct process *process, u64 now);

/* Closes its links. It keeps the files, whose sites records may still name. */
void process_disarm(struct process *process, bool is_running);
void process_disarm_file(struct process *process, const struct binary *binary);

/* Holds @new, which may be NULL, if it held @old. Returns as process_hold() does. */
int process_replace_file(struct process *process, struct binary *old, struct binary *new);

/* Whether a file that it maps has shadowed semaphores that are not raised yet. */
bool process_awaits_semaphores(const struct process *process);

/* For a process that has exited: counts it as late if a semaphore was still waiting. */
void process_note_end(struct process *process);

/* Closes its links and lets go of the files. */
void process_release(struct process *process);

/* A link belongs to the main thread, so an exec @by_other_thread ends them all, as its exit may. */
void process_note_exec(struct process *process, bool by_other_thread);
void process_note_main_exit(struct process *process);
