/* SPDX-License-Identifier: MIT */
/*
 * The state of one run of a tool: the BPF maps that all its programs share, and the tables of
 * everything that takes part in it.
 *
 * A *site* is one instruction in a file at which a BPF program runs. A *producer* owns BPF
 * programs, picks sites for them, and sends *records* through the session's ring buffer. A
 * *consumer* has no BPF: it takes records, or what other consumers have made of them.
 */
#pragma once

#include <bpf/libbpf.h>

#include "bpf/include/shared.h"
#include "cli/options.h"
#include "util/map.h"

#define STRSIZE_MAX 32768

struct trace_settings {
	u64 strsize;
	u64 buffer_size; /* 0 until the user or the tool chooses */
};

extern struct trace_settings trace_settings;
extern const struct opt trace_options[];

/* All zeroes is a session to which producers and consumers can be added. */
struct session {
	VEC(struct producer *) producers;
	VEC(struct consumer *) consumers; /* a record names its consumer by the index here */
	const void *stack_taker;	  /* the context of the consumer of stack samples, if any */
	bool is_short_of_memory;	  /* a producer or a consumer could not be added */
	bool is_finishing;		  /* the last record has been delivered */

	struct map files;     /* struct binary *, by struct file_id */
	struct map sites;     /* struct site, by id */
	struct map processes; /* struct process, by PID */
	struct map user_args; /* see trace/arg_check.h */
	u32 last_site_id;
	size_t user_sites; /* how many have been picked for the user since the start */
	size_t open_links;

	/* Between session_open() and session_close(). */
	struct session_bpf *bpf;
	volatile struct state *state;
	int events, changes;	/* the ring buffers of records, and of changes to processes */
	int writes;		/* inotify, or -1; see trace/watch.h */
	bool has_changed_files; /* some file is waiting to be disarmed or read again */
	struct task_view tasks;
	u64 counted[COUNTER_COUNT]; /* how much of each kernel counter is in the totals */
};

/* Creates the maps. Programs ignore what they see until session_set_live(). */
int session_open(struct session *session);
void session_close(struct session *session);
void session_set_live(struct session *session, bool live);

/* Has @object use the session's maps, and fills in the part of @env that is the same for all. */
int session_share(const struct session *session, struct bpf_object *object, struct env *env);

/* Adds what the kernel's counters have gained since the last call to the totals. */
void session_update_totals(struct session *session);

/* How many records BPF programs have had to drop so far. */
static inline u64 session_dropped(const struct session *session)
{
	return session->state->counters[COUNTER_LOST];
}

/* These two do nothing in a session that is not open, as in a dry run. */
int session_add_site(const struct session *session, u32 id, const struct site_spec *spec);
void session_remove_site(const struct session *session, u32 id);

/* Has stack samples of the process include its interpreter's frames; or with NULL, not. */
void session_set_interpreter(const struct session *session, pid_t pid,
			     const struct interpreter *interpreter);

/* The kernel's sets of processes. members_list() appends. */
int members_add(const struct session *session, enum process_set set, pid_t pid);
void members_remove(const struct session *session, enum process_set set, pid_t pid);
bool members_contain(const struct session *session, enum process_set set, pid_t pid);
int members_list(const struct session *session, enum process_set set, pids_t *pids);

/* Words the failure @err to load the BPF program for @what. */
int fail_load(int err, const char *what);
