/* SPDX-License-Identifier: MIT */
/* Pairs the beginning and the end of a pause, from the hits of a runtime's hooks. */
#pragma once

#include "runtime/pause.h"
#include "util/map.h"

#define HOOK_ARGS_MAX 2

/* One hit of a hook; see runtime/hooks.h. */
struct hook_hit {
	const struct origin *origin;
	u32 role;
	u32 variant;
	u64 stack_pointer;
	struct value args[HOOK_ARGS_MAX];
};

/* What we know of the garbage collector of one thread or process. Lost records reset it. */
struct collector {
	const struct sink *sink;
	struct map *kinds;  /* shared by all; see pause_intern_kind() */
	struct pause pause; /* the current one; the runtime fills in what it learns */
	u64 call_sp;	    /* see call_begins() */
	u64 work_start;	    /* for the runtime: when the collector itself began, inside the pause */
	u64 state;	    /* for the runtime; unless it is 0, it is kept between pauses */
	bool is_internal;   /* the user did not ask for pauses, so none counts as unpaired */
};

static inline bool in_pause(const struct collector *collector)
{
	return collector->pause.operation.start;
}

/* A beginning inside a pause, or an end outside one, is counted as unpaired. */
void pause_begin(struct collector *collector, const struct hook_hit *hit, const char *kind);
void pause_end(struct collector *collector, const struct hook_hit *hit);

/* Drops a pause that turned out to be no collection. */
void pause_cancel(struct collector *collector);

/* A copy of a kind's name that lasts for the run. NULL if it is empty, or there are too many. */
const char *pause_intern_kind(struct collector *collector, const char *kind, size_t len);

/*
 * For a pause that is one call of a function: whether an entry or a return is that of the
 * outermost call, and not of one that a finalizer made inside it.
 */
bool call_begins(struct collector *collector, const struct hook_hit *hit);
bool call_ends(const struct collector *collector, const struct hook_hit *hit);
