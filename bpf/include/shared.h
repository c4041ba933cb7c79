/* SPDX-License-Identifier: MIT */
/* What libcommon and every BPF program agree on. */
#pragma once

#include "bpf/include/expense.h"
#include "bpf/include/operand.h"
#include "bpf/include/origin.h"

#define SITES_MAX 16384
#define FIRST_SITES 64
#define PROCESSES_MAX 4096
#define CHOSEN_CACHE_SLOTS 128
#define CHANGES_BYTES_MAX (1 << 17)
#define FETCHES_MAX 24

/* How to read a task, and to find its ids as the tool's PID namespace sees them. */
struct task_view {
	__u64 namespace;
	__u32 level;
	__u32 pid_at, tgid_at, comm_at, group_leader_at, thread_pid_at,
		signal_at;	 /* offsets in struct task_struct */
	__u32 thread_pointer_at; /* likewise: where its thread-local storage is noted */
	__u32 signal_stack_at;	 /* likewise: the address of its sigaltstack(), and then the size */
	__u32 level_at, number_at, namespace_at; /* in struct pid */
	__u32 live_at, flags_at, exec_task_at;	 /* in struct signal_struct */
};

/* Constants of one run. The verifier knows them, and drops the branches that they rule out. */
struct env {
	struct task_view tasks;
	__u32 own_pid;
	__u32 wake_level;    /* bytes in the ring */
	__u32 scratch_slots; /* a power of two */
	__u32 scratch_room;
	__u32 text_max;
	__u16 consumer;	      /* of its records */
	__u16 stack_consumer; /* of stack samples, with @wants_stacks */
	__u8 wants_stacks;
	__u8 needs_chosen; /* which sets a process must be in to be traced */
	__u8 needs_mapper;
};

enum counter {
	COUNTER_LOST,
	COUNTER_UNPAIRED,
	COUNTER_EVICTED,
	COUNTER_TRUNCATED,
	COUNTER_CHANGES_LOST,
	COUNTER_COUNT,
};

/* Each CPU counts in a cache line of its own, as far as there are enough. */
#define EXPENSE_CPUS 128

struct expenses {
	__u64 counts[EXPENSE_COUNT];
} __attribute__((aligned(64)));

/* State that programs and user space share, in a map that the tool has in its memory. */
struct state {
	__u32 live; /* programs ignore events unless it is set */
	__u32 wants_wakeup;
	__u32 epoch;			  /* see tally.bpf.h */
	__u64 removals;			  /* from any set of processes */
	__u64 chosen[CHOSEN_CACHE_SLOTS]; /* see is_in_chosen_set() */
	__u64 counters[COUNTER_COUNT] __attribute__((aligned(64)));
	struct expenses expenses[EXPENSE_CPUS];
};

/* How to walk the frames of one process's interpreter; see bpf/runtime/walk.h. */
struct interpreter {
	__u64 kind;	  /* enum interpreter_kind */
	__u64 layout[31]; /* a struct of that kind's own, with addresses and offsets */
};

/* Sets of processes. A member's key is its PID plus one of these. */
enum process_set {
	SET_TREE = 1 << 24,   /* descends from -p or the command */
	SET_CHOSEN = 2 << 24, /* satisfies all target options but -b */
	SET_MAPPER = 3 << 24, /* maps a file of -b */
};

enum change_kind {
	CHANGE_FORK,
	CHANGE_EXEC,
	CHANGE_THREAD_EXEC, /* by a thread that thereby replaces the main one */
	CHANGE_MAIN_EXIT,   /* of the main thread alone */
	CHANGE_TRAITS,	    /* its name or its cgroup */
	CHANGE_MAPS,
	CHANGE_EXIT,
	CHANGE_TASK_START, /* these two are of any thread, and only for producers that ask */
	CHANGE_TASK_EXIT,
};

struct change {
	__u64 time;
	__u32 kind;
	__u32 pid;
	__u32 parent;
	__u32 cpu;
};

enum item_type {
	ITEM_END, /* zeroes after the last item */
	ITEM_UNKNOWN,
	ITEM_INT,
	ITEM_UINT,
	ITEM_HEX,
	ITEM_FLOAT,
	ITEM_DOUBLE,
	ITEM_TEXT,
};

/* How to get one value when a probe fires. */
struct fetch {
	struct operand operand;
	struct operand length; /* of a counted text */
	__u16 field_offset;    /* added to the operand */
	__u8 field_size;       /* if not 0, that is the address of the value */
	__u8 type;	       /* enum item_type */
	__u16 text_limit;
	__u8 is_counted;
	__u8 length_offset; /* if not 0, the length is the 64 bits at this offset from @length */
	__u8 struct_size;   /* if not 0, the 64 bits at the operand must be at least this */
};

/* A value that was fetched. Items follow one another, each padded to eight bytes. */
struct item {
	__u32 len;
	__u16 type;
	__u16 is_cut;
	char data[];
};

#define ITEM_SIZE(len) (sizeof(struct item) + (((len) + 7) & ~7U))

/*
 * What a program knows of a site. A link's cookie has the site's id in its low half, and in its
 * high half the PID that the link is for, or 0.
 */
struct site_spec {
	__u32 role; /* these two mean what the producer wants */
	__u32 tag;
	__u16 fetch_count;
	__u8 is_present; /* false in an unused slot of the array */
	__u8 in_named_file;
	__u8 is_stepped;       /* see enum expense */
	__u8 sends_stack;      /* under --stack, in hits.bpf.c */
	__u8 is_shared_return; /* see trace/calls.h */
	__u8 is_optional;      /* hits.bpf.c skips it, uncounted, when the ring is nearly full */
	__u32 constants_size;  /* of the file's .rodata, if the producer sets these */
	__s64 constants_at;    /* from the site */
	struct fetch fetches[FETCHES_MAX];
};

/* A program's working memory, for what does not fit its stack. */
struct scratch {
	__u32 busy;
	__u32 slot; /* its place in the pool, by which global functions take it */
	/* Loop variables. In a map, the verifier does not walk each value that they take. */
	__u32 at;
	__u32 text_at, glob_at, star_text_at, star_glob_at;
	char data[] __attribute__((aligned(8)));
};

/* The start of every record in the ring of events. */
struct record {
	struct origin origin;
	__u32 site; /* or 0 */
	__u16 consumer;
	__u16 kind; /* the producer's own */
};

/* A probe that fired, and then an item for each of its fetches. */
struct hit {
	struct record record;
	__u64 lost_before; /* how many records had been dropped by then */
	char items[];
};
