/* SPDX-License-Identifier: MIT */
/* One process that the run follows, and the modules that are armed for it. */
#pragma once

#include "trace/module.h"

struct holding {
	struct module *module;
	links_t links;
	bool is_pending;      /* not armed until module_is_ready() */
	bool was_armed_early; /* though it is shadowed, it was armed during an exec */
	bool is_mapped;	      /* when the maps were last read */
};

struct process {
	pid_t pid;
	bool in_tree;
	bool is_chosen;
	bool is_stale;	  /* it may map more than is armed */
	bool is_queued;	  /* to be looked at again */
	bool is_put_off;  /* to be looked at once it has the credit */
	bool is_hooked;	  /* its dynamic loader tells us of changes */
	bool is_late;	  /* it has been counted as such */
	int unseen_execs; /* since its maps were read; -1 while one that is prepared for is to come
			   */
	size_t loader_calls; /* since then: one before each load or unload, and one after */
	size_t files;	     /* that it mapped then */
	u64 scanned_at;
	u64 paid_up_at; /* when the time that its scans took will have been made up for */
	u64 gone_at;	/* or 0 */
	VEC(struct holding) holdings;
};

/* Counts it as one that may have run with probes unarmed, once. NULL is one that was never known.
 */
void process_count_late(struct process *process);

/* These three return how many of the user's sites they armed. */
int process_hold(struct process *process, struct module *module);

/* Holds all that @parent does, without the time that reading /proc would take. */
int process_inherit(struct process *child, const struct process *parent);

/* Holds all that it maps now, and lets go of what it can never map again. */
int process_scan(struct process *process);

bool process_holds_site(const struct process *process, const struct source *source, u32 tag);

/*
 * Notes that its loader was called, and returns whether to scan it now. Scans run at real-time
 * priority and hold up the process's mmap(), so they get a bounded share of the time.
 */
bool process_note_loader(struct process *process);

/* Whether it is time to scan it, though it has reported no change. */
bool process_needs_poll(const struct process *process, u64 now);

/* Closes its links. It keeps the modules, whose sites records may still name. */
void process_disarm(struct process *process, bool is_running);
void process_disarm_module(struct process *process, const struct module *module);
void process_release(struct process *process);

/* A link belongs to the main thread, so an exec @by_other_thread ends them all, as its exit may. */
void process_note_exec(struct process *process, bool by_other_thread);
void process_warn_of_main_exit(pid_t pid);
