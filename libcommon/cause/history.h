/* SPDX-License-Identifier: MIT */
/*
 * What each *worker*, a thread or a goroutine, has lately done. That is kept in *tracks*, each
 * a list of entries in the order of their starts. When the history is full, the longest tracks lose
 * their older halves, so a busy worker does not displace a quiet one.
 */
#pragma once

#include "bpf/sched/part.h"
#include "cause/label.h"
#include "util/list.h"
#include "util/vec.h"

#define HISTORY_BYTES_MAX (8 << 20)
#define CALL_TASK_BITS 27

enum track_kind {
	TRACK_ABSENCES,	 /* it was off the CPU; at all other times it was running */
	TRACK_SNAPSHOTS, /* its stack at a moment */
	TRACK_TURNS,	 /* it was working for one job; see cause/jobs.h */
	TRACK_CALLS,	 /* it had asked another service; only these can overlap */
	TRACK_RUNS,	 /* a thread was running one goroutine */
	TRACK_LIVES,	 /* a goroutine exited; the main thread has those of its whole process */
	TRACK_COUNT
};

enum snapshot_kind {
	SNAPSHOT_RUNNING,
	SNAPSHOT_WAITING,
	SNAPSHOT_WRITING, /* to a socket */
	SNAPSHOT_DENSE,	  /* running, but it stands for no time; see cause/nearby.h */
};

/* How a call was tied to its job. */
enum tie {
	TIE_IN_TURN,	   /* the job was being worked on */
	TIE_MAY_BE_WAITER, /* the same, but another was waiting for the connection */
	TIE_RESUMED,	   /* the job was the first of those that waited for something unseen */
	TIE_AFTER_POOL,	   /* that was a connection from a pool */
	TIE_AFTER_CONNECT, /* that was a new connection */
};

/* What one goroutine is to another. */
enum kin {
	KIN_NONE,
	KIN_CHILD,
	KIN_SIBLING,
};

struct entry {
	u64 start, end; /* one that is still going on ends at ~0 */
	union {
		const struct label *label; /* of a turn's job, or of what is called; may be NULL */
		const struct kept_stack *stack;
	};
	union {
		struct {
			u64 woken_at; /* from then until its end, it waited for a CPU */
			u64 waker;    /* the number of a like worker of the same process, or 0 */
			s32 timeout_ms;
			u32 resumed_by; /* the thread that then ran the goroutine */
		} absence;
		struct {
			u64 sent_at;	 /* when its write returned */
			u64 answered_at; /* when the last of the answer arrived */
			u32 id;
			u32 task : CALL_TASK_BITS; /* a hash of the one that wrote it, or 0 */
			enum tie tie : 3;
			bool is_by_library : 1;	     /* see callee_library_writes() */
			bool is_of_other_writer : 1; /* a copy, for the answer's reader */
		} call;
		struct {
			u64 goroutine, creator, born_at;
		} life;
		enum snapshot_kind snapshot;
		u64 goroutine; /* of a run */
	};
	u32 job;	  /* of a turn or a call; 0 for none */
	u8 part;	  /* of an absence, or of a waiting snapshot */
	bool is_poll : 1; /* an absence in which an event loop waited for whatever came next */
	bool is_woken_by_child : 1; /* of a poll */
	u8 waker_kin;		    /* of a goroutine's absence, and so is the next */
	bool awaits_channel;
};

struct track {
	VEC(struct entry) entries;
	size_t bytes;
};

struct worker {
	struct worker_id id;
	struct track tracks[TRACK_COUNT];
	u64 known_since; /* what it did before is not known */
	u64 ran_at;	 /* the latest time at which it is known to have been running */
	u64 creator;	 /* of a goroutine: the number of the one that started it, or 0 */
	u64 born_at;	 /* of a goroutine that has a creator */
	bool has_exited;
	bool wakes_loop;  /* it has ended a poll of another thread, or is of libuv's pool */
	bool has_helpers; /* such a thread works for it */

	/* The state of cause/jobs.c. */
	struct list ready, quiet; /* of its open jobs */
	struct job *marked;	  /* the job of the latest mark, while that is open */
	u64 marked_at;
	u64 slept_at, woke_at; /* since that mark: the first poll's start, and the last one's end */
	u64 timer_at;	       /* when a timer was due, as of the last poll */
	u64 settled_at;	       /* when it last had nothing left to do with what it had read */
	u64 polled_at;	       /* the start of the last poll */
	u32 marked_id;
	u32 job_count;
	u32 calls_open;
	u64 free_at; /* when it last read a request or answered one */
	bool is_loop;
	bool is_pooled; /* it has shared a job with a thread that only reads */
	bool runs_script;
	bool defers; /* see cause/habits.h */
};

/* All zeroes is an empty one. */
struct history {
	struct map workers; /* the least recently active first */
	struct map opaque;  /* the PIDs of processes whose threads say nothing about their work */
	size_t bytes;
	u64 known_since; /* for workers that are added from now on */
};

struct worker *history_find(const struct history *history, struct worker_id id);

/* The worker of that @number, such as a waker's, and of the same process and kind as @worker. */
struct worker *history_neighbour(const struct history *history, const struct worker *worker,
				 u64 number);

/* As history_find(), but adds it if need be, and counts it as active. NULL without memory. */
struct worker *history_touch(struct history *history, struct worker_id id);

/* The goroutine that @thread ran at @time, or else @thread. NULL if either is not remembered. */
struct worker *history_worker_at(const struct history *history, const struct worker *thread,
				 u64 time);

/* history_touch() for the worker that the thread of @origin ran then. NULL in an opaque process. */
struct worker *history_running(struct history *history, const struct origin *origin);

static inline struct worker_id thread_id(u32 pid, u32 tid)
{
	return (struct worker_id){ tid, pid };
}

static inline bool worker_id_equals(struct worker_id a, struct worker_id b)
{
	return !memcmp(&a, &b, sizeof(a));
}

static inline struct worker_id goroutine_id(u32 pid, u64 address)
{
	return (struct worker_id){ address, pid, true };
}

void history_set_opaque(struct history *history, u32 pid, bool is_opaque);
bool history_is_opaque(const struct history *history, u32 pid);

/* Takes over the entry's reference to its label or stack. */
void history_add(struct history *history, struct worker *worker, enum track_kind kind,
		 struct entry entry);

/* Forgets what the track has from @time on. Not for calls. */
void history_cut(struct history *history, struct worker *worker, enum track_kind kind, u64 time);

/* Gives an entry of @track another label, to which it takes a reference. */
void history_relabel(struct history *history, struct track *track, struct entry *entry,
		     const struct label *label);

/* Gets back within the limit. This invalidates pointers to entries, and to workers without jobs. */
void history_trim(struct history *history);
void history_free(struct history *history);

/* These return NULL if there is none. */
struct entry *track_starting_from(const struct track *track, u64 time);
struct entry *track_ending_after(const struct track *track, u64 time); /* not for calls */
struct entry *track_last(const struct track *track);

static inline struct entry *track_next(const struct track *track, const struct entry *entry)
{
	return entry == track_last(track) ? NULL : (struct entry *)entry + 1;
}

/* @entry may be NULL, for the place after the last. */
static inline struct entry *track_previous(const struct track *track, const struct entry *entry)
{
	if (!entry)
		return track_last(track);
	return entry == track->entries.items ? NULL : (struct entry *)entry - 1;
}

/* The entries that start in [@from, @to). */
#define track_for_each(each, track, from, to)                                                   \
	for (struct entry *each = track_starting_from(track, from); each && each->start < (to); \
	     each = track_next(track, each))
