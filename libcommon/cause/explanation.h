/* SPDX-License-Identifier: MIT */
/* Where one operation's time went. */
#pragma once

#include "bpf/sched/part.h"
#include "cause/label.h"
#include "util/vec.h"

#define PORTIONS_MAX 64	   /* past this, new labels are left out */
#define STRETCHES_MAX 4096 /* past this, time is still counted but has no place */
#define CLUES_MAX 1024

enum attribution {
	ATTRIBUTION_EXACT,    /* its worker did nothing else */
	ATTRIBUTION_INFERRED, /* tied by the order of events on an event loop */
	ATTRIBUTION_SHARED,   /* what the loop did meanwhile, for anyone */
	ATTRIBUTION_COUNT
};

/* A part, and what there is to say of it short of a stack. It has no padding, to serve as a key. */
struct reason {
	const struct label *label; /* what was called; in the queue or a lock, the job ahead */
	u32 part;
	u16 instead;	   /* behind a worker with no job: the part that it was in; else 0 */
	u16 is_handed_off; /* see cause/handoffs.h */
};

/* Whether the wait was for other work. Its stacks are then of that work. */
static inline bool reason_is_behind(const struct reason *reason)
{
	return reason->part == PART_QUEUE ||
	       (reason->part == PART_LOCK && (reason->label || reason->instead));
}

/* All of the operation's time for one reason. */
struct portion {
	struct reason reason;
	u64 ns[ATTRIBUTION_COUNT];
	u32 calls;
};

/* A stack that says where some of a portion was spent. */
struct clue {
	const struct kept_stack *stack;
	u64 weight; /* the time that it stands for */
	u32 portion;
	bool is_nearby; /* it is from just before a wait that has no stack of its own */
	u32 repeats;
};

struct stretch {
	u64 start, end;
	u32 portion;
};

struct explanation {
	u64 parts[PART_COUNT]; /* they add up to the latency */
	u64 latency;
	VEC(struct portion) portions;
	VEC(struct clue) clues;
	VEC(struct stretch) stretches;	 /* in order */
	struct worker_id sampled_thread; /* if its lines need dense samples; see cause/nearby.h */
	u32 references;
};

/* NULL when memory runs out. */
struct explanation *explanation_new(void);

/* Both accept NULL. */
struct explanation *explanation_hold(struct explanation *explanation);
void explanation_release(struct explanation *explanation);

/* Finds or adds one. It is valid until the next is added. NULL when memory runs out. */
struct portion *explanation_portion(struct explanation *explanation, struct reason reason);

/* Adds the next stretch of time. Returns its portion until the next call, or NULL. */
struct portion *explanation_add(struct explanation *explanation, struct reason reason,
				enum attribution attribution, u64 start, u64 end);
void explanation_add_clue(struct explanation *explanation, const struct portion *portion,
			  struct clue clue);

/* Exact only if all of the time is. */
enum attribution attribution_of(const u64 ns[ATTRIBUTION_COUNT]);
enum attribution explanation_attribution(const struct explanation *explanation);
const char *attribution_name(enum attribution attribution);

static inline u64 attributed_total(const u64 ns[ATTRIBUTION_COUNT])
{
	return ns[ATTRIBUTION_EXACT] + ns[ATTRIBUTION_INFERRED] + ns[ATTRIBUTION_SHARED];
}
