/* SPDX-License-Identifier: MIT */
/* What spanlat's BPF program and its user-space half share. */
#pragma once

#include "bpf/include/match.h"
#include "bpf/include/readings.h"
#include "bpf/include/tally.h"

#define KINDS_MAX 4096
#define SPAN_NAME_MAX 128
#define SPAN_NAMES_MAX 32
#define SPAN_ARGS_AT_MAX 512 /* a power of two, past a record and its name */
#define OPEN_SPANS_MAX (1 << 17)
#define OPEN_IN_THREADS_MAX (1 << 15) /* when each is sure to end on its own thread */
#define SPAN_DEPTH_MAX (1 << 14)      /* past it, the outermost span is forgotten */
#define THREAD_SPANS 1024
#define UNWANTED (1U << 30) /* in place of a series */

/* A site's tag is the kind of span. Its role is a set of these. */
enum span_role {
	SPAN_HAS_ID = 1 << 0,
	SPAN_HAS_NAME = 1 << 1,
	SPAN_HAS_BY = 1 << 2, /* at this site */
	SPAN_BY_AT_END = 1 << 3,
	SPAN_ANY_THREAD = 1 << 4, /* it may end on another thread */
	SPAN_END = 1 << 5,
	SPAN_GOROUTINE = 1 << 6, /* the id is a goroutine, whose stack can move */
	SPAN_WHOLE = 1 << 7,	 /* an end with no beginning: FETCH_ID is the duration */
	SPAN_QUICK = 1 << 8,	 /* the quick path may handle it; see quick.bpf.h */
};

enum span_metric {
	METRIC_LATENCY,
	METRIC_COUNTERS, /* two for each: as counted, and as estimated when it was multiplexed */
	METRIC_WAITING = METRIC_COUNTERS + 2 * COUNTERS_MAX, /* the latency less the task-clock */
	METRIC_UNCOUNTED,				     /* spans that lack a counter */
	METRIC_COUNT,
};

/* A site's fetches. */
enum span_fetch {
	FETCH_ID,
	FETCH_NAME,
	FETCH_BY,
	FETCH_ARGS, /* and all after it */
};

/*
 * Spans with the same key nest. The innermost is at level 0, and those around it wait at levels
 * from 1 up, so the usual case takes one entry.
 */
struct span_key {
	__u32 pid;
	__u32 tid;
	__u32 kind;
	__u32 level;
	__u64 id;
};

struct open_span {
	__u64 start;
	__u64 stack_pointer;
	__u32 series;
	__u32 depth; /* how many are open around it */
	__u32 args_size;
	__u32 tid;		   /* of the thread that was counted */
	struct reading readings[]; /* and then the arguments */
};

/* An open span on the quick path. */
struct thread_span {
	__u64 owner; /* see span_owner(); 0 if it is free */
	__u64 start;
	__u64 stack_pointer;
	__u64 unused[5]; /* threads do not share cache lines */
};

/*
 * Its items are the name, if the kind has one, then the start's arguments, then the end's. One from
 * a site that is not an end has only the first two.
 */
struct span_record {
	struct record record;
	__u64 duration;
	struct gains gains;
	char items[];
};

/* The counters' values at the end of a span. */
struct ending {
	struct reading readings[COUNTERS_MAX];
	struct gains gains;
};

struct span_setup {
	__u64 slower;
	__u64 stacks_from; /* the least duration of a span that is sent with its stack */
	__u32 sends_starts;
	__u32 args_size; /* the most that the start's arguments take */
	__u32 counter_count;
	__s32 task_clock; /* its index among the counters, or -1 */
	__u32 ending_at;  /* where in a scratch slot a struct ending has room */
	__u32 name_count; /* 0 takes every name */
	struct glob names[SPAN_NAMES_MAX];
};
